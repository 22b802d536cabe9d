//! Types of items, from Python's objects and from the array interfaces' descriptions.

use crate::error::{Raise, unknown_type};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};
use warpiter_dynamic::{DType, Field};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// The floats of one byte, in the order of their codes in DLPack.
pub(crate) const FLOAT8: [&str; 8] = [
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3b11fnuz",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
];
/// The deepest that structs can be nested.
const MOST_DEPTH: usize = 32;

pub(crate) fn named(name: &str) -> Option<DType> {
    let number = DType::ALL.iter().copied().find(|dtype| dtype.name() == name);
    number.or_else(|| FLOAT8.contains(&name).then(|| DType::opaque(name, 1).ok())?)
}

/// The type that a string such as `<f4` or `<M8[ns]` stands for.
fn of_text(text: &str) -> PyResult<DType> {
    let parts = text.strip_prefix(['<', '>', '|', '=']).and_then(|rest| {
        let letter = rest.chars().next().filter(|letter| "buifcmMSUV".contains(*letter))?;
        Some((letter, rest[1..].split('[').next()?.parse::<usize>().ok()?))
    });
    match parts.ok_or_else(|| unknown_type(&text))? {
        (letter, bytes)
            if let Some(number) = DType::of(letter, bytes).filter(|_| !text.starts_with('>')) =>
        {
            Ok(number)
        }
        ('U', characters) => DType::opaque(text, characters.saturating_mul(4)).raise(),
        (_, bytes) => DType::opaque(text, bytes).raise(),
    }
}

/// A type string, or a list of a struct's fields and padding. A field with a shape is a struct of its items.
fn of_description(description: Object, depth: usize) -> PyResult<DType> {
    if let Ok(text) = description.cast::<PyString>() {
        return of_text(&text.to_cow()?);
    } else if depth == MOST_DEPTH {
        return Err(unknown_type(&"that is nested so deeply"));
    }
    let (mut fields, mut offset) = (Vec::new(), 0);
    for entry in description.try_iter()? {
        let entry = entry?;
        let (name, mut dtype) =
            (entry.get_item(0)?, of_description(&entry.get_item(1)?, depth + 1)?);
        for count in entry
            .get_item(2)
            .map_or(Ok(Vec::new()), |shape| shape.extract::<Vec<u16>>())?
            .into_iter()
            .rev()
            .map(usize::from)
        {
            let items =
                (0..count).map(|k| Field { name: k.to_string(), dtype, offset: k * dtype.bytes() });
            dtype = DType::record(items.collect(), count * dtype.bytes()).raise()?;
        }
        // A field can have a title before its name.
        let name: String =
            if name.is_instance_of::<PyTuple>() { name.get_item(1)? } else { name }.extract()?;
        fields.extend((!name.is_empty()).then_some(Field { name, dtype, offset }));
        offset += dtype.bytes();
    }
    if fields.is_empty() {
        of_text(&format!("|V{offset}"))
    } else {
        DType::record(fields, offset).raise()
    }
}

/// The type with this `typestr` and `descr`. `dtype` is the array's own, which names those that NumPy itself lacks.
pub(crate) fn described(
    text: &str,
    description: Option<Bound<'_, PyAny>>,
    dtype: impl FnOnce() -> Option<String>,
) -> PyResult<DType> {
    let plain = match description {
        Some(fields) if text.contains('V') => of_description(&fields, 0)?,
        _ => of_text(text)?,
    };
    let is_unnamed = matches!(plain, DType::Other(_)) && plain.fields().is_empty();
    Ok(is_unnamed
        .then(dtype)
        .flatten()
        .and_then(|name| named(&name))
        .filter(|own| own.bytes() == plain.bytes() && own.letter().is_none())
        .unwrap_or(plain))
}

/// A name such as "float32", a type of Python's, NumPy's or PyTorch's, or a class of `gpu_struct`'s.
pub(crate) fn dtype(object: Object) -> PyResult<DType> {
    let text = object.getattr_opt("__name__")?.as_ref().unwrap_or(object).str()?.to_string();
    let name = match text.trim_start_matches("torch.") {
        "int" => "int64",
        "float" => "float64",
        "complex" => "complex128",
        name => name.trim_end_matches('_'),
    };
    if let Some(dtype) = named(name) {
        return Ok(dtype);
    }
    let own = object.getattr_opt("dtype")?.unwrap_or_else(|| object.clone());
    match own.getattr_opt("str")? {
        Some(text) => described(&text.extract::<String>()?, own.getattr_opt("descr")?, || None),
        None => of_text(&text),
    }
}

/// The `typestr` of an array interface, if the type has one.
pub(crate) fn text_of(dtype: DType) -> Option<String> {
    match dtype.letter() {
        Some(letter) => {
            Some(format!("{}{letter}{}", if dtype.bytes() == 1 { '|' } else { '<' }, dtype.bytes()))
        }
        None if !dtype.fields().is_empty() => Some(format!("|V{}", dtype.bytes())),
        None => of_text(dtype.name()).is_ok().then(|| dtype.name().into()),
    }
}

/// The `descr` of a struct, or the `typestr` of any other type.
pub(crate) fn description_of(py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyAny>> {
    if dtype.fields().is_empty() {
        return Ok(
            PyString::new(py, &text_of(dtype).ok_or_else(|| unknown_type(&dtype))?).into_any()
        );
    }
    let (list, mut end) = (PyList::empty(py), 0);
    let pad =
        |bytes: usize| if bytes > 0 { list.append(("", format!("|V{bytes}"))) } else { Ok(()) };
    for field in dtype.fields() {
        pad(field.offset - end)?;
        list.append((&field.name, description_of(py, field.dtype)?))?;
        end = field.offset + field.dtype.bytes();
    }
    pad(dtype.bytes() - end).map(|()| list.clone().into_any())
}
