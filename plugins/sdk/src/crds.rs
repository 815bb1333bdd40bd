//! The macro that states a plugin's own kinds.

/// States the kinds whose CRDs `tenon build` makes from your types. Use it once in a crate.
///
/// Add `schemars = "1"` under `[dev-dependencies]`, and derive its trait for tests alone, so that none of it is in the
/// compiled module.
///
/// ```
/// #[derive(serde::Deserialize)]
/// #[cfg_attr(test, derive(schemars::JsonSchema))]
/// struct Spec {
///     /// Whom to greet.
///     who: String,
/// }
///
/// tenon_sdk::crds![{
///     api_version: "example.com/v1",
///     kind: "Greeting",
///     plural: "greetings",
///     spec: Spec,
///     columns: ["Who" => ".spec.who"],
/// }];
/// ```
///
/// `status: TYPE` may follow `spec`, and `scope: "Cluster"` may follow `plural`. `columns` is optional.
#[macro_export]
macro_rules! crds {
    ($({
        api_version: $api_version:expr,
        kind: $kind:expr,
        plural: $plural:expr,
        $(scope: $scope:expr,)?
        spec: $spec:ty
        $(, status: $status:ty)?
        $(, columns: [$($heading:expr => $path:expr),* $(,)?])?
        $(,)?
    }),+ $(,)?) => {
        // A test is the one kind of native program that cargo can make of a plugin's private types.
        #[cfg(test)]
        #[test]
        #[ignore = "tenon build runs this"]
        fn tenon_crds() {
            fn schema_of<T: ::schemars::JsonSchema>() -> $crate::serde_json::Value {
                let settings = ::schemars::generate::SchemaSettings::openapi3().with(|it| it.inline_subschemas = true);
                settings.into_generator().into_root_schema_for::<T>().to_value()
            }
            $(
                let stated = $crate::serde_json::json!({
                    "api_version": $api_version,
                    "kind": $kind,
                    "plural": $plural,
                    $("scope": $scope,)?
                    "columns": [$($([$heading, $path]),*)?],
                    "spec": schema_of::<$spec>(),
                    $("status": schema_of::<$status>(),)?
                });
                println!("\ntenon-kind: {stated}");
            )+
        }
    };
}
