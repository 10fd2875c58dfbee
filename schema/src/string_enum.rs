//! Enums that are stored as strings.

/// Declares an enum whose variants are stored, printed, parsed and serialised as fixed strings.
/// Each string is spelled out, so that renaming a variant cannot change the lake format.
macro_rules! string_enum {
    (
        $(#[$attribute:meta])*
        $name:ident { $($(#[$variant_attribute:meta])* $variant:ident = $string:literal,)* }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[strum(parse_err_ty = String, parse_err_fn = Self::format_parse_error)]
        pub enum $name {$(
            $(#[$variant_attribute])*
            #[serde(rename = $string)]
            #[strum(serialize = $string)]
            $variant,
        )*}

        impl $name {
            /// All variants, in declaration order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The string that is stored for this variant.
            pub fn name(self) -> &'static str {
                self.into()
            }

            fn format_parse_error(input: &str) -> String {
                format!("`{input}` is not one of {}", [$($string),*].join(", "))
            }
        }

        $crate::column::impl_string_column!($name, |value| value.name());
    };
}
pub(crate) use string_enum;

#[cfg(test)]
mod tests {
    use crate::tables::Verdict;

    #[test]
    fn name_display_serde_and_parse_agree() {
        for &verdict in Verdict::ALL {
            assert_eq!(verdict.name().parse(), Ok(verdict));
            assert_eq!(serde_json::to_value(verdict).unwrap(), verdict.name());
        }
        assert_eq!(format!("{:>9}", Verdict::NotSure), " not_sure");
    }

    #[test]
    fn parse_error_lists_valid_values() {
        assert_eq!(
            "NotSure".parse::<Verdict>().unwrap_err(),
            "`NotSure` is not one of similar, not_similar, not_sure, withdrawn"
        );
    }
}
