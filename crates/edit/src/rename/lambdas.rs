//! Parses the call sites of `LambdaMetafactory`, which name an interface method by a string.

use dexsmith_base::{Budget, Result};
use dexsmith_dex::{CallSiteIdx, DexFile, MethodIdx, Pool, ProtoIdx, StringIdx, TypeIdx, Value};

/// The interface methods that a lambda implements.
pub(super) struct Lambda {
    pub name: StringIdx,
    /// The functional interface, followed by any marker interfaces.
    pub interfaces: Vec<TypeIdx>,
    /// The method's erased prototype, followed by the prototypes of any bridges.
    pub protos: Vec<ProtoIdx>,
}

impl Lambda {
    /// Returns `None` if `call_site` does not create a lambda.
    pub fn parse(dex: &DexFile<'_>, call_site: CallSiteIdx, budget: &Budget) -> Result<Option<Self>> {
        use Value::{MethodHandle, MethodType, String, Type};
        let values = dex.call_site_values(call_site, budget)?;
        let [
            MethodHandle(bootstrap),
            String(name),
            MethodType(factory),
            MethodType(proto),
            _,
            _,
            ref options @ ..,
        ] = values[..]
        else {
            return Ok(None);
        };
        let bootstrap = dex.method_handle(bootstrap)?.reference();
        if bootstrap.pool != Pool::Method
            || dex.descriptor(dex.method_id(MethodIdx(bootstrap.index))?.class)?
                != "Ljava/lang/invoke/LambdaMetafactory;"
        {
            return Ok(None);
        }
        let mut lambda =
            Self { name, interfaces: vec![dex.proto(factory)?.return_type], protos: vec![proto] };
        for &option in options {
            match option {
                Type(marker) => lambda.interfaces.push(marker),
                MethodType(bridge) => lambda.protos.push(bridge),
                _ => {}
            }
        }
        Ok(Some(lambda))
    }
}
