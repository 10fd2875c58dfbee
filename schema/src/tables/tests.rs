//! Consistency of the table declarations.

use super::{LOGS, list_schemas};
use crate::{ColumnConstraint, TableKind};

#[test]
fn logs_lists_every_log_table() {
    let log_schemas = list_schemas().filter(|table| table.kind == TableKind::Log);
    let expected_names: Vec<_> = log_schemas.map(|table| table.name).collect();
    let actual_names: Vec<_> = LOGS.iter().map(|table| table.name).collect();
    assert_eq!(actual_names, expected_names);
}

#[test]
fn item_columns_are_key_columns() {
    for table in list_schemas() {
        for column in table.item_columns() {
            assert!(table.key.contains(&column), "{}.{column}", table.name);
        }
    }
}

#[test]
fn validated_tables_constrain_item_columns_and_floats() {
    for table in list_schemas().filter(|table| table.audit_policy.validate_constraints) {
        for column in (table.columns)() {
            let label = format!("{}.{}", table.name, column.name);
            if table.item_columns().contains(&column.name) {
                assert!(column.constraints.contains(&ColumnConstraint::ForeignKey), "{label}");
            }
            if column.type_name().contains("float") {
                assert!(!column.constraints.is_empty(), "{label}");
            }
        }
    }
}
