//! The ways in which a pipeline can lose records while it goes on moving, and the signs that those leave.

use serde::{Deserialize, Serialize};

use super::name::shortened;
use super::time::Time;

/// The report, the alert and the docs all take their words from here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::EnumString, strum::IntoStaticStr, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Loss {
    BatchUnflushed,
    CountMismatch,
    LoadFailed,
    LockLost,
    OffsetsReset,
    OwnTransactions,
    PublicationMissing,
    RecordsLost,
    RecordsRejected,
    RecordsSkipped,
    Reported,
    RowsMissing,
    SlotAdvanced,
    SlotLost,
    SlotRecreated,
    TableUncopied,
    TableUnpublished,
    TableUnsubscribed,
    TransactionSkipped,
}

impl Loss {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// A sentence without its full stop.
    pub fn harm(self) -> &'static str {
        match self {
            Loss::BatchUnflushed => "A shutdown cut a batch short, and its remaining changes were never stored",
            Loss::CountMismatch => "The two ends counted different records, so some may be lost or doubled",
            Loss::LoadFailed => "A run completed without the rows of its failed load jobs",
            Loss::LockLost => "A process went on writing after it had lost its lock, so rows may be stored twice",
            Loss::OffsetsReset => "The offsets of a group were reset forward, past records that it had not read",
            Loss::OwnTransactions => "A replica has transactions of its own, which its source lacks",
            Loss::PublicationMissing => "A publication is gone, so the changes of its tables are not sent",
            Loss::RecordsLost => "Kafka deleted records that a group had not read",
            Loss::RecordsRejected => "The destination rejected records",
            Loss::RecordsSkipped => "A connector skipped records, or sent them to its dead letter queue",
            Loss::Reported => "The pipeline reported that it has lost records",
            Loss::RowsMissing => "A subscriber discarded changes, because it lacks the rows that they were for",
            Loss::SlotAdvanced => "A slot was advanced or made anew, past changes that were never sent",
            Loss::SlotLost => "A slot is lost, and with it the changes that it had yet to send",
            Loss::SlotRecreated => "A slot was made anew, and the changes from before that were never sent",
            Loss::TableUncopied => "A table was added to a subscription without the rows that it had",
            Loss::TableUnpublished => "A table was written to while it was outside its publication",
            Loss::TableUnsubscribed => "A published table has rows, and the subscription does not include it",
            Loss::TransactionSkipped => "A transaction was skipped, and its changes were never applied",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Loss::BatchUnflushed => "Deploy the sync rules again, which takes a new snapshot.",
            Loss::CountMismatch | Loss::Reported => "Compare the two ends, and load again what differs.",
            Loss::LoadFailed | Loss::RecordsRejected => "Mend what the destination refused, and load those rows again.",
            Loss::LockLost => "Stop that process, and deploy the sync rules again for a clean snapshot.",
            Loss::OffsetsReset => "Stop the group, and set its offsets back while Kafka still has the records.",
            Loss::OwnTransactions => "Find what they changed, and undo that or rebuild the replica.",
            Loss::PublicationMissing => "Create the publication again, and copy its tables afresh.",
            Loss::RecordsLost => "Send those records again, or copy the data afresh.",
            Loss::RecordsSkipped => "Mend what made them fail, and replay them from that queue or from the source.",
            Loss::RowsMissing | Loss::TransactionSkipped => "Compare the tables, and copy afresh those that differ.",
            Loss::SlotAdvanced | Loss::SlotRecreated => "Copy the tables afresh.",
            Loss::SlotLost => "Create the slot again, and copy the tables afresh.",
            Loss::TableUncopied => "Copy the table afresh, unless you have copied those rows yourself.",
            Loss::TableUnpublished => "Publish it again and copy it afresh, or refresh the subscription to drop it.",
            Loss::TableUnsubscribed => "Run ALTER SUBSCRIPTION with REFRESH PUBLICATION, which copies it.",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    pub loss: Loss,
    /// The table, the slot or the group. It is empty if the sign names none.
    pub subject: String,
    /// From when records may be lost. It is unknown for a loss from before lagline was watching.
    pub since: Time,
    pub records: Option<u64>,
}

impl Sign {
    pub fn new(loss: Loss, subject: &str, since: Time) -> Sign {
        Sign { loss, subject: shortened(subject).into_owned(), since, records: None }
    }

    pub fn of_records(self, count: u64) -> Sign {
        Sign { records: Some(count), ..self }
    }
}
