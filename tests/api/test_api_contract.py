"""The daemon keeps to its OpenAPI document, for requests that schemathesis makes from that."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from blindfair_services.api.operations import OPERATIONS

CELLS = st.none() | st.booleans() | st.integers() | st.floats(-1e308, 1e308) | st.text()


@pytest.fixture(scope="module")
def schema(api_world):
    api_world.revive()
    loaded = schemathesis.openapi.from_dict(api_world.api.call("/openapi.json").json)
    loaded.validate()
    # What a valid feature or cohort is depends on the daemon's state, so no schema can say it.
    loaded.config.checks.update(excluded_check_names=["positive_data_acceptance"])
    return loaded


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.path)
def test_every_reply_is_as_the_document_says(schema, api, loans, operation, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    described, statuses = schema[operation.path][operation.method], set()
    url, token = f"http://{api.address}", {"Authorization": f"Bearer {api.token}"}

    def check(case):
        statuses.add(case.call_and_validate(base_url=url, headers=token).status_code)

    briefly = settings(
        max_examples=25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )

    @briefly
    @given(described.as_strategy(), st.fixed_dictionaries({"skill": CELLS, "home": CELLS}))
    def with_real_names(case, features):
        real = {"kind": loans.name, "cohort": loans.name, "features": features}
        fields = {name: real[name] for name in real.keys() & operation.request.model_fields}
        if operation.method == "GET":
            case.query = fields
        else:
            case.body = case.body | fields
        check(case)

    with_real_names()
    briefly(given(described.as_strategy(GenerationMode.NEGATIVE))(check))()
    assert 200 in statuses and len(statuses) > 1
