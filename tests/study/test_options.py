import inspect
import re

import numpy as np
import pytest

import subphenotype as sub
from subphenotype.study.config.options import Options


@pytest.mark.parametrize("k", ["2:4", "4,2,3", "2,3:4", range(2, 5), np.arange(2, 5)])
def test_k_is_read_in_every_form(k):
    assert Options(k=k).k == (2, 3, 4)


def test_settings_are_typed():
    grid = Options(
        set=["starts=5", "epsilon=0,0.5,rounding=true", "tails=None", "scaling=none"]
    ).set
    assert repr(grid) == repr(
        {
            "starts": (5,),
            "epsilon": (0, 0.5),
            "rounding": (True,),
            "tails": (None,),
            "scaling": ("none",),
        }
    )
    assert Options(set=grid).set == grid
    assert Options(set={"starts": np.arange(1, 3), "grid": "5x5"}).set == {
        "starts": (1, 2),
        "grid": ("5x5",),
    }


def test_methods_are_names_or_objects():
    own = sub.KMeans(k=3)
    assert Options(method=["KMeans, gmm", own, "gmm"]).method == ("kmeans", "gmm", own)
    assert Options(method=own).method == (own,)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"k": 1}, "2 or more"),
        ({"k": 2.5}, "2.5"),
        ({"k": "2:"}, "2:6"),
        ({"k": range(2, 10**12)}, "100"),
        ({"seed": -1}, "`seed`"),
        ({"seed": True}, "`seed`"),
        ({"jobs": 0}, "`jobs`"),
        ({"repeats": 10**9}, "10,000"),
        ({"missing": "dorp"}, '"drop"'),
        ({"checks": "everything"}, "sensitivity"),
        ({"method": sub.KMeans}, "`method`"),
        ({"method": ""}, "`method`"),
        ({"set": "starts"}, "NAME=VALUE"),
        ({"set": "k=3"}, "`k`"),
        ({"set": {"starts": range(50), "epochs": range(50)}}, "17,500 candidates"),
        ({"null_drows": 99}, 'Did you mean "null_draws"?'),
    ],
)
def test_a_bad_option_is_named(keywords, cause):
    with pytest.raises(sub.InputError) as caught:
        Options.from_keywords(keywords)
    assert cause in str(caught.value)


@pytest.mark.parametrize("owner", [sub.Options, sub.Roles, sub.Timing])
def test_help_documents_each_field_as_numpydoc_does(owner):
    documented = re.findall(r"^(\w+) : .+\n    \S", inspect.getdoc(owner), re.M)
    fields = [name for base in owner.__mro__[::-1] for name in inspect.get_annotations(base)]
    assert documented == [name for name in fields if name in documented]
    assert set(inspect.get_annotations(owner)) <= set(documented)
    assert not re.search(r"--\w", owner.__doc__)
