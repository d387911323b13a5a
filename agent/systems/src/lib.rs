//! The systems that lagline polls, one folder for each, and the plumbing that they share with the binary.
//! To add a system, give it a field in each struct here, and an entry in `SYSTEMS`.
//!
//! This crate is an internal part of the `lagline` program, which pins its exact version. It offers no API to others.

#![doc(hidden)]

mod airbyte;
#[cfg(test)]
mod arrivals;
mod bytewax;
pub mod comparisons;
mod connect;
mod hudi;
mod kafka;
mod materialize;
mod mysql;
pub mod net;
mod poller;
pub mod polling;
mod postgres;
mod powersync;
mod registry;
pub mod show;
mod tables;
#[cfg(test)]
mod transcript;
pub mod util;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[cfg(any(test, feature = "testing"))]
pub use self::airbyte::platform::Platform;
pub use self::poller::{PollResult, Poller};
pub use self::polling::PolledBy;
use self::registry::{AnySystem, Registration};
pub use self::registry::{saved_kinds, thresholds};
use crate::polling::SystemStates;

/// The readers of what other programs send, for the fuzzer.
#[cfg(feature = "testing")]
pub mod readers {
    pub use crate::bytewax::{metrics as bytewax_metrics, pickle};
    pub use crate::connect::beans;
    pub use crate::hudi::{decode as hudi_files, state as hudi_state};
    pub use crate::kafka::wire as kafka;
}

/// Their part of the config's `inputs`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PolledConfigs {
    /// PowerSync instances whose storage and source are polled.
    powersync: Vec<powersync::PowerSyncInput>,
    /// Airbyte servers whose API is polled.
    airbyte: Vec<airbyte::AirbyteInput>,
    /// Servers whose slots, standbys and subscriptions are polled, one entry for each.
    postgres: Vec<postgres::PostgresInput>,
    /// MySQL and MariaDB sources whose replicas are polled, one entry for each.
    mysql: Vec<mysql::MySqlInput>,
    /// Kafka clusters whose consumer groups are polled, one entry for each.
    kafka: Vec<kafka::KafkaInput>,
    /// Kafka Connect clusters whose connectors are polled, one entry for each.
    connect: Vec<connect::ConnectInput>,
    /// Materialize replicas to poll, one entry for each.
    materialize: Vec<materialize::MaterializeInput>,
    /// Hudi tables whose timelines are polled.
    hudi: Vec<hudi::HudiInput>,
    /// Bytewax flows whose recovery folders are polled.
    bytewax: Vec<bytewax::BytewaxInput>,
    /// Pairs of databases whose rows are compared, one entry for each pipeline.
    pub comparisons: Vec<comparisons::ComparisonInput>,
}

/// Their part of the saved state.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolledStates {
    powersync: SystemStates<powersync::Instance>,
    airbyte: SystemStates<airbyte::Connection>,
    postgres: SystemStates<postgres::Slots>,
    mysql: SystemStates<mysql::Replica>,
    kafka: SystemStates<kafka::Groups>,
    connect: SystemStates<connect::PipelineConnectors>,
    materialize: SystemStates<materialize::Subject>,
    hudi: SystemStates<hudi::TableState>,
    bytewax: SystemStates<bytewax::Flow>,
    comparisons: SystemStates<comparisons::Compared>,
}

/// Their part of a pipeline's report.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    #[serde(flatten)]
    postgres: postgres::PostgresDetail,
    #[serde(skip)]
    materialize: (),
    #[serde(flatten)]
    hudi: hudi::HudiDetail,
    #[serde(flatten)]
    bytewax: bytewax::BytewaxDetail,
    #[serde(flatten)]
    powersync: powersync::PowerSyncDetail,
    #[serde(flatten)]
    airbyte: airbyte::AirbyteDetail,
    #[serde(flatten)]
    connect: connect::ConnectDetail,
    #[serde(flatten)]
    kafka: kafka::KafkaDetail,
    #[serde(flatten)]
    mysql: mysql::MySqlDetail,
    #[serde(skip)]
    comparisons: (),
    #[serde(skip)]
    pub polled_by: Vec<PolledBy>,
}

impl Details {
    /// A slot is shown in one way, whichever poller found it.
    fn join(&mut self) {
        self.postgres.add(self.powersync.slot.take().into_iter());
    }
}

const SYSTEMS: &[&dyn AnySystem] = &[
    &Registration::<postgres::Postgres> {
        configs: |all| &all.postgres,
        states: |all| &mut all.postgres,
        detail: |all| &all.postgres,
        detail_mut: |all| &mut all.postgres,
    },
    &Registration::<materialize::Materialize> {
        configs: |all| &all.materialize,
        states: |all| &mut all.materialize,
        detail: |all| &all.materialize,
        detail_mut: |all| &mut all.materialize,
    },
    &Registration::<hudi::Hudi> {
        configs: |all| &all.hudi,
        states: |all| &mut all.hudi,
        detail: |all| &all.hudi,
        detail_mut: |all| &mut all.hudi,
    },
    &Registration::<bytewax::Bytewax> {
        configs: |all| &all.bytewax,
        states: |all| &mut all.bytewax,
        detail: |all| &all.bytewax,
        detail_mut: |all| &mut all.bytewax,
    },
    &Registration::<powersync::PowerSyncPoller> {
        configs: |all| &all.powersync,
        states: |all| &mut all.powersync,
        detail: |all| &all.powersync,
        detail_mut: |all| &mut all.powersync,
    },
    &Registration::<airbyte::Airbyte> {
        configs: |all| &all.airbyte,
        states: |all| &mut all.airbyte,
        detail: |all| &all.airbyte,
        detail_mut: |all| &mut all.airbyte,
    },
    &Registration::<connect::Connect> {
        configs: |all| &all.connect,
        states: |all| &mut all.connect,
        detail: |all| &all.connect,
        detail_mut: |all| &mut all.connect,
    },
    &Registration::<kafka::Kafka> {
        configs: |all| &all.kafka,
        states: |all| &mut all.kafka,
        detail: |all| &all.kafka,
        detail_mut: |all| &mut all.kafka,
    },
    &Registration::<mysql::MySql> {
        configs: |all| &all.mysql,
        states: |all| &mut all.mysql,
        detail: |all| &all.mysql,
        detail_mut: |all| &mut all.mysql,
    },
    &Registration::<comparisons::Comparer> {
        configs: |all| &all.comparisons,
        states: |all| &mut all.comparisons,
        detail: |all| &all.comparisons,
        detail_mut: |all| &mut all.comparisons,
    },
];
