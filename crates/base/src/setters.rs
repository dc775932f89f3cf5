//! Builder-style setters for option structs.

/// Implements a by-value setter for each listed field of an options struct.
///
/// Option structs are `#[non_exhaustive]`, so other crates construct them from `default()` and these setters.
///
/// ```
/// #[derive(Default)]
/// pub struct Options {
///     pub force: bool,
/// }
/// dexsmith_base::impl_setters!(Options { with_force => force: bool });
///
/// assert!(Options::default().with_force(true).force);
/// ```
#[macro_export]
macro_rules! impl_setters {
    ($options:ty { $($setter:ident => $field:ident: $value:ty),+ $(,)? }) => {
        impl $options {
            $(
                #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
                #[must_use]
                pub fn $setter(mut self, $field: $value) -> Self {
                    self.$field = $field;
                    self
                }
            )+
        }
    };
}
