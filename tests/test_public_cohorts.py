import pandas as pd
import pytest


@pytest.mark.reference
def test_a_packages_copy_has_the_values_of_the_stored_cohort(data_folder, packaged_name):
    files = data_folder.stored(packaged_name), data_folder.packaged(packaged_name)
    stored, packaged = (pd.read_csv(file).drop(columns="ID", errors="ignore") for file in files)
    pd.testing.assert_frame_equal(packaged, stored, check_exact=True)
