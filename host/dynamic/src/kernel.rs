//! Foreign kernels, with arguments whose types are known only at run time.

use crate::error::refuse;
use crate::jobs::copy;
use crate::{Array, Constant, DType, Result, Stream, Value, lock};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};
use warpiter::foreign::{self, ArgumentList};
use warpiter::{Device, Job, Launch};

/// What each device has been given.
#[derive(Debug)]
struct OnDevices<T>(Mutex<HashMap<Device, T>>);

impl<T: Clone> OnDevices<T> {
    fn get(&self, device: &Device, load: impl FnOnce() -> Result<T>) -> Result<T> {
        Ok(match lock(&self.0).entry(device.clone()) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(load()?).clone(),
        })
    }
}

/// PTX, a cubin or a fatbin, which is loaded on each GPU that uses it. Clones share it.
#[derive(Clone, Debug)]
pub struct Module(Arc<(Vec<u8>, OnDevices<foreign::Module>)>);

impl Module {
    /// It loads nothing yet.
    pub fn new(image: Vec<u8>) -> Self {
        Self(Arc::new((image, OnDevices(Mutex::default()))))
    }

    /// Loads it on a device, if it is not there yet.
    pub fn load(&self, device: &Device) -> Result<foreign::Module> {
        let (image, modules) = &*self.0;
        modules.get(device, || Ok(foreign::Module::load(device, image)?))
    }

    /// The kernel with this name, which is looked for when it is loaded.
    pub fn kernel(&self, name: &str) -> Kernel {
        Kernel { module: self.clone(), name: name.into(), loaded: OnDevices(Mutex::default()) }
    }
}

/// One of a launch's arguments.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most are arrays")]
pub enum Argument {
    /// Laid out as the kernel has it.
    Bytes(Vec<u8>),
    /// One of Python's own numbers, which takes its parameter's size.
    Number(Value),
    /// The address of an array's first item. One on the host goes by way of a dense copy, and the launch then waits.
    Array(Array),
}

/// A kernel of a [`Module`].
#[derive(Debug)]
pub struct Kernel {
    module: Module,
    name: String,
    loaded: OnDevices<Arc<foreign::Kernel>>,
}

/// The bytes of a number for parameter `index`, which has this size.
fn sized(value: Value, index: usize, size: usize) -> Result<Vec<u8>> {
    let letter = match value {
        Value::Bool(_) => 'u',
        Value::Int(value) => {
            if value < 0 {
                'i'
            } else {
                'u'
            }
        }
        Value::Float(_) => 'f',
        Value::Complex(..) => 'c',
    };
    let Some(dtype) = DType::of(letter, size) else {
        refuse!(Type, "argument {index} is {value:?}, and its parameter has {size} bytes")
    };
    if dtype.is_integer() && !dtype.has(value.whole()) {
        refuse!(
            Overflow,
            "argument {index} is {}, which does not fit in {size} bytes",
            value.whole()
        );
    }
    let mut bytes = vec![0; size];
    Constant::from(value).write(dtype, &mut bytes).map(|()| bytes)
}

impl Kernel {
    /// Loads it on a device, if it is not there yet.
    pub fn load(&self, device: &Device) -> Result<Arc<foreign::Kernel>> {
        self.loaded.get(device, || Ok(Arc::new(self.module.load(device)?.kernel(&self.name)?)))
    }

    /// # Safety
    /// As for [`foreign::Kernel::launch`].
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        launch: Launch,
        arguments: &[Argument],
    ) -> Result<()> {
        let kernel = self.load(stream.device())?;
        let (expected, found) = (kernel.parameter_sizes().len(), arguments.len());
        if expected != found {
            return Err(warpiter::Error::ArgumentCount {
                kernel: self.name.clone(),
                expected,
                found,
            }
            .into());
        }
        let (mut list, mut arrays) = (ArgumentList::new(), Vec::new());
        for (index, (argument, size)) in arguments.iter().zip(kernel.parameter_sizes()).enumerate()
        {
            match argument {
                Argument::Bytes(bytes) => list.push_bytes(&bytes[..]),
                Argument::Number(value) => list.push_bytes(sized(*value, index, size)?),
                Argument::Array(array) => {
                    let staged = (array.device() == Device::cpu())
                        .then(|| crate::jobs::duplicate(stream, array))
                        .transpose()?;
                    let (_, own) = arrays.push_mut((
                        staged.is_some().then_some(array),
                        staged.unwrap_or_else(|| array.clone()),
                    ));
                    own.order_with(stream, own.is_writable)?;
                    list.push(own.origin())
                }
            };
        }
        // SAFETY: the caller guarantees that the kernel keeps inside these arguments and writes only the
        // mutable ones.
        unsafe { kernel.launch(launch, &list) }.run(stream.get()?)?;
        arrays.iter().try_for_each(|(_, own)| own.order_with(stream, own.is_writable))?;
        arrays.iter().try_for_each(|(on_host, own)| {
            on_host
                .filter(|array| array.is_writable)
                .map_or(Ok(()), |array| copy(stream, own, array))
        })
    }
}

#[test]
fn a_number_takes_its_parameters_size() {
    assert_eq!(sized(Value::Int(-2), 0, 2).unwrap(), [0xfe, 0xff]);
    assert_eq!(sized(Value::Int(u32::MAX.into()), 0, 4).unwrap(), [0xff; 4]);
    assert_eq!(sized(Value::Bool(true), 0, 4).unwrap(), [1, 0, 0, 0]);
    assert_eq!(sized(Value::Float(1.5), 0, 4).unwrap(), 1.5f32.to_le_bytes());
    assert_eq!(
        sized(Value::Complex(1.0, 2.0), 0, 16).unwrap(),
        [1f64.to_le_bytes(), 2f64.to_le_bytes()].concat()
    );
    assert_eq!(
        sized(Value::Int(256), 3, 1).unwrap_err().to_string(),
        "argument 3 is 256, which does not fit in 1 bytes"
    );
    assert_eq!(sized(Value::Float(1.0), 0, 12).unwrap_err().kind(), crate::Kind::Type);
}
