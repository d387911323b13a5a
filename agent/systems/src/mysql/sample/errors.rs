//! What the servers' error numbers mean. Their texts can quote rows, so only the numbers are ever kept.

use lagline_core::ErrorClass;

pub fn class_of(number: u64) -> ErrorClass {
    match number {
        1044 | 1045 | 1129 | 1130 | 1142 | 1143 | 1227 | 1698 | 1820 | 1862 | 2061 | 3118 | 3159 => ErrorClass::Denied,
        1053 | 1158..=1161 | 1927 | 2002 | 2003 | 2005 | 2006 | 2013 => ErrorClass::Unreachable,
        // The last three are a binlog that the source no longer has.
        1032 | 1049 | 1051 | 1054 | 1091 | 1146 | 1236 | 1789 | 13114 => ErrorClass::Missing,
        1007 | 1048 | 1050 | 1060..=1062 | 1264 | 1366 | 1406 | 1451 | 1452 | 1677 | 3819 | 4025 | 13146 => {
            ErrorClass::Rejected
        }
        1205 | 1213 | 1950 => ErrorClass::Conflict,
        1021 | 1037 | 1038 | 1040 | 1041 | 1114 | 1153 | 1197 | 1203 | 1226 | 2020 => ErrorClass::Exhausted,
        1290 | 1593 | 2026 | 13117 => ErrorClass::Config,
        _ => ErrorClass::Unknown,
    }
}
