"""The FastAPI example."""

import runpy

from fastapi.testclient import TestClient
from support import ROOT, MockModel, Reply


def test_a_refund_waits_for_approval_through_a_restart(model: MockModel) -> None:
    turns = [
        Reply(calls=[("price", {"order": "A1"})]),
        Reply(calls=[("refund", {"order": "A1", "cents": 1999})]),
    ]
    model.script = lambda it: turns[it.turn] if it.turn < len(turns) else Reply(it.last)
    desk = runpy.run_path(str(ROOT / "examples/python/support_desk.py"))

    with TestClient(desk["api"]) as client:
        assert client.put("/tickets/t1", json={"text": "It came broken."}).status_code == 202
        [request] = client.get("/tickets/t1").json()["approvals"]
        assert (request["id"], request["arguments"]) == (1, {"order": "A1", "cents": 1999})
        assert client.get("/tickets/t2").status_code == 404
    assert desk["REFUNDS"] == {}

    with TestClient(desk["api"]) as client:
        assert client.post("/tickets/t1/approvals/1").status_code == 204
        assert client.get("/tickets/t1").json()["answer"] == "Refunded 1999 cents for order A1."
    assert list(desk["REFUNDS"].values()) == [("A1", 1999)]
