import pickle
import tomllib

import pytest

from subphenotype.core.errors import (
    FitError,
    InputError,
    Message,
    command,
    marked,
    option,
    prefixed,
    require,
    worded,
    wording_for,
)


def wordings(text):
    return tuple(worded(text, each) for each in ("python", "command line", "study file"))


@pytest.mark.parametrize(
    ("mention", "expected"),
    [
        (option("null_draws"), ("`null_draws`", "--null-draws", "`null_draws`")),
        (option("jobs", 1), ("jobs=1", "--jobs 1", "jobs = 1")),
        (option("transpose", True), ("transpose=True", "--transpose", "transpose = true")),
        (option("window", "-2:8"), ('window="-2:8"', "--window=-2:8", 'window = "-2:8"')),
        (option("id", "a b"), ('id="a b"', '--id "a b"', 'id = "a b"')),
        (option("id", "a", quote=True), ('id="a"', '--id "a"', 'id = "a"')),
        (option("overwrite", True), ("overwrite=True", "--overwrite", "--overwrite")),
        (command("inspect", "look"), ("sub.look", "subphenotype inspect", "subphenotype inspect")),
    ],
)
def test_each_interface_has_its_spelling(mention, expected):
    assert wordings(Message(mention)) == expected
    assert Message(mention) == expected[0]


def test_advice_can_be_pasted_into_python_and_a_study_file():
    value = 'C:\\new "Größe"'
    python, _, in_file = wordings(option("codebook", value))
    assert eval(f"dict({python})") == tomllib.loads(in_file) == {"codebook": value}


def test_users_text_is_never_rewritten():
    text = 'Column "--seed \ufdd0 k=\ufdd2" is empty.'
    assert wordings(Message(text)) == (text,) * 3


def refusal():
    remedy = f"Pass {option('missing_codes', -1)}."
    with pytest.raises(InputError) as caught, prefixed("St. Mary.csv: "):
        require(False, "It has -1.", remedy, code="missing_code", column="crp")
    return caught.value


@pytest.mark.parametrize("passed_on", [lambda e: e, lambda e: pickle.loads(pickle.dumps(e))])
def test_an_error_is_data_after_a_prefix_and_in_another_process(passed_on):
    error = passed_on(refusal())
    assert str(error) == "St. Mary.csv: It has -1. Pass missing_codes=-1."
    assert (error.code, error.field, error.column) == ("missing_code", "missing_codes", "crp")
    assert error.problem == "St. Mary.csv: It has -1."
    assert error.remedy.worded_for("command line") == "Pass --missing-codes=-1."


def test_the_code_defaults_from_the_class():
    assert (InputError("a").code, FitError("a").code) == ("invalid_input", "fit_failed")


def test_messages_keep_their_wordings_when_combined():
    seed, jobs = Message(option("seed")), Message(option("jobs"))
    combined = ["(" + seed + ", " + jobs + ")", "(" + Message(", ").join([seed, jobs]) + ")"]
    combined.append(Message(f"({marked(InputError(seed))}, {marked(jobs)})"))
    assert {each.worded_for("command line") for each in combined} == {"(--seed, --jobs)"}


def test_an_error_in_a_study_file_speaks_of_its_keys_to_everyone():
    with pytest.raises(InputError) as caught, wording_for("study file"):
        raise refusal()
    assert set(wordings(caught.value.remedy)) == {"Pass missing_codes = -1."}
    assert caught.value.field == "missing_codes"
