"""Each case in each of its process models, and on stock Ansible, which shows that the case asks for the right thing."""

import pytest

from tests.cases.case import every_case


def runs():
    for case in every_case():
        has_oracle = case.is_playbook and not case.stock_fails
        for model in [*case.models, *[None] * has_oracle]:
            marks = [] if model == case.models[0] else [pytest.mark.long]
            if case.suits_release:
                yield pytest.param(case, model, id=f"{case.folder.name}-{model or 'stock'}", marks=marks)


@pytest.mark.parametrize(("case", "model"), list(runs()))
def test_case(make_project, leftovers, case, model):
    for title in case.leaves:
        leftovers.allow(title)
    run = case.run(make_project, model).expect(case.exit)
    if case.is_playbook and model and case.exit == 0:
        assert run.jobs
    if case.most_forked is not None and model in ("pool", "threading"):
        assert run.lanes()["fork"] + run.lanes()["retire"] <= case.most_forked
