use super::Served;
use crate::snapshot::assert_snapshot;
use crate::support::Machine;

#[test]
fn the_openapi_document_is_as_it_was() {
    let mut document = Served::start(&Machine::new()).get("/v1/openapi.json");
    assert_eq!(document["info"]["version"].take(), env!("CARGO_PKG_VERSION"));
    assert_snapshot("openapi.json", &format!("{document:#}\n"));
}
