//! `#[derive(DeviceValue)]`, and the descriptions of the types in device modules.

use crate::crates;
use crate::grouping::Grouping;
use crate::resolve::{Resolver, Side};
use crate::unit::{self, Unit, ours_at};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Data, DeriveInput, Field, GenericParam, Generics, Visibility, parse_quote};

/// A kernel parameter cannot be aligned to more.
const MOST_ALIGNMENT: usize = 16;

pub(crate) fn bounded(generics: &Generics, bound: &TokenStream) -> Generics {
    let mut generics = generics.clone();
    generics.type_params_mut().for_each(|param| param.bounds.push(parse_quote!(#bound)));
    generics
}

fn fields(item: &DeriveInput) -> Vec<&Field> {
    match &item.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|variant| &variant.fields).collect(),
        Data::Union(data) => data.fields.named.iter().collect(),
    }
}

/// Lets the GPU's assertions learn the offsets of a struct's fields, whether or not they can see those.
pub(crate) fn offsets_on_gpu(item: &DeriveInput) -> Option<TokenStream> {
    let (Data::Struct(data), name) = (&item.data, &item.ident) else { return None };
    let (members, (parameters, own, clause)) =
        (data.fields.members(), item.generics.split_for_impl());
    Some(quote! {
        impl #parameters #name #own #clause {
            pub const __OFFSETS: &'static [::core::primitive::usize] = &[#(::core::mem::offset_of!(Self, #members)),*];
        }
    })
}

/// The impl that lists a struct's visible fields, and assertions that the GPU's copy hides no field behind its `Deref`.
/// `is_opened` says which fields are `pub` only in that copy.
fn field_checks(item: &DeriveInput, is_opened: fn(&Visibility) -> bool) -> [TokenStream; 2] {
    let (Data::Struct(data), support, name) = (&item.data, unit::support(), &item.ident) else {
        return Default::default();
    };
    let named = || {
        data.fields
            .iter()
            .zip(data.fields.members().map(|member| member.to_token_stream().to_string()))
    };
    let behind = quote!({ #[allow(unused_imports)] use #support::methods::NothingBehind as _; #support::methods::Behind::<Self>::NAMES });
    let checks = named().filter(|(field, _)| is_opened(&field.vis)).map(|(field, member)| {
        let message = format!(
            "where the field `{member}` of `{name}` is out of sight, its name means the field behind `Deref`, but a GPU \
             would see this one: rename it, or make it private in a `#[device] mod`"
        );
        quote_spanned!(field.span()=> ::core::assert!(!#support::methods::has_field(#behind, #member), #message);)
    });
    let visible = named()
        .filter(|(field, _)| !matches!(field.vis, Visibility::Inherited))
        .map(|(_, member)| member);
    let (parameters, own, clause) = item.generics.split_for_impl();
    let listed = quote! {
        impl #parameters #support::methods::Fields for #name #own #clause {
            const NAMES: &'static #support::methods::FieldNames = &#support::methods::FieldNames(&[#(#visible),*], #behind);
        }
    };
    [listed, checks.collect()]
}

/// The impls that describe a type of the unit `__UNIT`, and assert its layout on the GPU. See [`field_checks`] for `is_opened`.
pub(crate) fn describe(item: &DeriveInput, is_opened: fn(&Visibility) -> bool) -> TokenStream {
    let (support, name) = (unit::support(), &item.ident);
    let mut arguments = vec![quote!(__UNIT)];
    let mut placeholder = |argument| {
        arguments.push(argument);
        format!("${}", arguments.len() - 1)
    };
    let parameters = item.generics.params.iter().map(|param| match param {
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
            let value = placeholder(quote!(#support::number!(#ident)));
            match &*ty.to_token_stream().to_string() {
                "bool" => format!("{{ {value} != 0 }}"),
                integer => format!("{{ {value}u128 as {integer} }}"),
            }
        }
        GenericParam::Type(syn::TypeParam { ident, .. }) => {
            placeholder(quote!(<#ident as #support::Describe>::DESC))
        }
        GenericParam::Lifetime(_) => "'static".to_owned(),
    });
    let head = format!("$0::{name}");
    let template = match parameters.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => head.clone(),
        parameters => format!("{head}<{parameters}>"),
    };
    let mut facts = vec![
        ("size_of::<$T>()".to_owned(), quote!(::core::mem::size_of::<Self>())),
        ("align_of::<$T>()".to_owned(), quote!(::core::mem::align_of::<Self>())),
    ];
    if let Data::Struct(data) = &item.data {
        facts.extend(data.fields.members().enumerate().map(|(index, member)| {
            (format!("<$T>::__OFFSETS[{index}]"), quote!(::core::mem::offset_of!(Self, #member)))
        }));
    }
    let checks = facts.iter().map(|(there, here)| {
        format!("{there} == {}", placeholder(quote!(#support::number!(#here))))
    });
    let checks = checks.collect::<Vec<_>>().join(" && ");

    let (_, own, clause) = item.generics.split_for_impl();
    let [described, concrete] = [quote!(#support::Describe), quote!(#support::Concrete)]
        .map(|bound| bounded(&item.generics, &bound));
    let (described, concrete) = (described.split_for_impl().0, concrete.split_for_impl().0);
    let is_plain = |param: &GenericParam| matches!(param, GenericParam::Type(param) if param.bounds.is_empty());
    let open = (!item.generics.params.is_empty()
        && clause.is_none()
        && item.generics.params.iter().all(is_plain))
    .then(|| {
        let omitted = item.generics.params.iter().map(|_| quote!(#support::Omitted));
        quote! {
            unsafe impl #support::Open for #name<#(#omitted),*> {
                const HEAD: &'static #support::Desc = #support::named!(#head, __UNIT);
            }
        }
    });
    let [fields, field_checks] = field_checks(item, is_opened);
    quote! {
        #fields
        unsafe impl #described #support::Describe for #name #own #clause {
            const DESC: &'static #support::Desc = {
                const { #field_checks };
                #support::list!(#support::TYPE, #support::text!(#template), #support::text!(#checks), #(#arguments),*)
            };
        }
        impl #concrete #support::Concrete for #name #own #clause {}
        #open
    }
}

fn check(item: &DeriveInput) -> syn::Result<()> {
    if let Some(lifetime) = item.generics.lifetimes().next() {
        return Err(syn::Error::new_spanned(
            lifetime,
            "a device value cannot borrow: a GPU cannot follow host references",
        ));
    }
    if let Data::Union(data) = &item.data {
        return Err(syn::Error::new_spanned(data.union_token, "a union cannot be a device value"));
    }
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        attribute.parse_nested_meta(|meta| {
            if meta.input.peek(syn::token::Paren) {
                let value;
                syn::parenthesized!(value in meta.input);
                if meta.path.is_ident("align")
                    & (value.parse::<syn::LitInt>()?.base10_parse::<usize>()? > MOST_ALIGNMENT)
                {
                    return Err(meta.error("a device value can be aligned to at most 16 bytes"));
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Whether a type has a path into a `no_std` crate.
fn names_a_crate(ty: TokenStream) -> bool {
    let trees: Vec<_> = ty.into_iter().collect();
    trees.iter().enumerate().any(|(at, tree)| match (tree, trees.get(at + 1)) {
        (TokenTree::Group(group), _) => names_a_crate(group.stream()),
        (TokenTree::Ident(name), Some(TokenTree::Punct(next))) => {
            next.as_char() == ':' && crates::is_no_std(name)
        }
        _ => false,
    })
}

/// The impl of `DeviceValue` for the host.
pub(crate) fn value_on_host(item: &DeriveInput) -> syn::Result<TokenStream> {
    check(item)?;
    let (support, name) = (unit::support(), &item.ident);
    let generics = bounded(&item.generics, &quote!(#support::traits::DeviceValue));
    let (parameters, own, clause) = generics.split_for_impl();
    let fields = fields(item);
    // Naming each field's constant is also what requires the field to be a device value.
    let owner = |Field { ty, .. }: &&Field| match names_a_crate(ty.to_token_stream()) {
        true => quote_spanned!(ours_at(ty.span())=> <#support::Field<#ty>>),
        false => quote_spanned!(ours_at(ty.span())=> <#ty as #support::traits::DeviceValue>),
    };
    let owners: Vec<_> = fields.iter().map(owner).collect();
    let has_zero = match &item.data {
        Data::Enum(data)
            if data.variants.iter().all(|variant| matches!(variant.fields, syn::Fields::Unit)) =>
        {
            let variants = data.variants.iter().map(|variant| &variant.ident);
            quote!((false #(|| Self::#variants as ::core::primitive::i128 == 0)*))
        }
        Data::Enum(_) => quote!(false),
        _ => quote!(true),
    };
    let is_struct = matches!(item.data, Data::Struct(_));
    Ok(quote! { const _: () = {
        #[allow(unused_imports)]
        use #support::PodField as _;
        unsafe impl #parameters #support::traits::DeviceValue for #name #own #clause {
            const ZEROABLE: ::core::primitive::bool = #has_zero #(& #owners::ZEROABLE)*;
            const ANY_BITS: ::core::primitive::bool = #is_struct #(& #owners::ANY_BITS)*;
            #support::precision_unchanged!();
        }
    }; })
}

/// The impl of `DeviceValue` for the GPU, where only bounds ask for it.
pub(crate) fn value_on_gpu(item: &DeriveInput) -> TokenStream {
    let (name, generics) =
        (&item.ident, bounded(&item.generics, &quote!(::warpiter_device::DeviceValue)));
    let (parameters, own, clause) = generics.split_for_impl();
    quote!(unsafe impl #parameters ::warpiter_device::DeviceValue for #name #own #clause {
        const ZEROABLE: bool = false;
        ::warpiter_device::precision_unchanged!();
    })
}

/// Reduces a type to its layout: no attributes but `repr`, no bounds, and nothing private.
fn strip(item: &mut DeriveInput, resolver: &mut Resolver) {
    item.attrs.retain(|attribute| attribute.path().is_ident("repr"));
    (item.vis, item.generics.where_clause) = (parse_quote!(pub), None);
    for param in item.generics.type_params_mut() {
        param.bounds.clear();
        (param.eq_token, param.default) = (None, None);
    }
    let mut fields: Vec<&mut Field> = Vec::new();
    match &mut item.data {
        Data::Struct(data) => {
            fields.extend(&mut data.fields);
            fields.iter_mut().for_each(|field| field.vis = parse_quote!(pub));
        }
        Data::Enum(data) => {
            for variant in &mut data.variants {
                variant.attrs.clear();
                variant.discriminant.iter_mut().for_each(|(_, value)| resolver.constant(value));
                fields.extend(&mut variant.fields);
            }
        }
        Data::Union(_) => {}
    }
    for field in fields {
        field.attrs.clear();
        resolver.visit_type_mut(&mut field.ty);
    }
}

pub(crate) fn expand(mut item: DeriveInput) -> syn::Result<TokenStream> {
    Grouping.visit_derive_input_mut(&mut item);
    let (value, clone) = (value_on_host(&item)?, crate::clones::check(&item)?);
    let mut resolver = Resolver::new(Side::Gpu, Unit::new(0), &item.generics);
    let mut gpu = item.clone();
    strip(&mut gpu, &mut resolver);
    resolver.errors.finish()?;
    let (gpu_value, offsets) = (value_on_gpu(&gpu), offsets_on_gpu(&gpu));
    let constant = resolver.unit.constant(quote!(#[derive(Clone, Copy)] #gpu #gpu_value #offsets));
    let description = describe(&item, |vis| !matches!(vis, Visibility::Public(_)));
    let names = resolver.name_checks;
    Ok(quote!(const _: () = { #constant #description #value #clone #names };))
}
