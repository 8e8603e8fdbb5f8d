//! The list of methods, from which both dispatch and the schema are derived.

use belljar_common::Context;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::actions::{LocatorParams, SurfaceParams, WindowParams};
use super::applications::{ApplicationParams, AttachParams, LaunchParams};
use super::commands::RunParams;
use super::desktops::{CreateParams, DisposeParams};
use super::error::RpcResult;
use super::handshake::HandshakeParams;
use super::helper_jobs::HelperParams;
use super::method::{CallContext, Method};
use super::projects::ProjectParams;

pub const METHODS: &[MethodEntry] = &[
    MethodEntry::new::<HandshakeParams>(),
    MethodEntry::new::<CreateParams>(),
    MethodEntry::new::<DisposeParams>(),
    MethodEntry::new::<LaunchParams>(),
    MethodEntry::new::<AttachParams>(),
    MethodEntry::new::<RunParams>(),
    MethodEntry::new::<HelperParams>(),
    MethodEntry::new::<ApplicationParams>(),
    MethodEntry::new::<WindowParams>(),
    MethodEntry::new::<SurfaceParams>(),
    MethodEntry::new::<LocatorParams>(),
    MethodEntry::new::<ProjectParams>(),
];

/// A call whose parameters have been parsed. It returns its serialized result.
pub type PreparedCall = Box<dyn FnOnce(&CallContext) -> RpcResult<Box<RawValue>> + Send>;

/// A [`Method`] with its types erased.
pub struct MethodEntry {
    pub name: &'static str,
    pub prepare_call: fn(Value) -> serde_json::Result<PreparedCall>,
    #[cfg(test)]
    pub params_schema: fn(&mut schemars::SchemaGenerator) -> schemars::Schema,
    #[cfg(test)]
    pub result_schema: fn(&mut schemars::SchemaGenerator) -> schemars::Schema,
}

impl MethodEntry {
    const fn new<M: Method>() -> Self {
        Self {
            name: M::NAME,
            prepare_call: prepare_call::<M>,
            #[cfg(test)]
            params_schema: schemars::SchemaGenerator::subschema_for::<M>,
            #[cfg(test)]
            result_schema: schemars::SchemaGenerator::subschema_for::<M::Output>,
        }
    }
}

fn prepare_call<M: Method>(params: Value) -> serde_json::Result<PreparedCall> {
    let params: M = serde_json::from_value(params)?;
    Ok(Box::new(move |context| {
        let output = params.execute(context)?;
        Ok(to_raw_value(&output).context("serialize the result")?)
    }))
}
