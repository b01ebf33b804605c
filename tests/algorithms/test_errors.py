import pickle

from tidemine.errors import InputError, option, spelled
from tidemine_service.cli.terminal import as_flag


def test_options_are_keywords_in_the_library_and_flags_in_the_command():
    advice = "{--x}: use " + option("id_column", ["No.", "sold on"]) + " or " + option("header", False)
    error = pickle.loads(pickle.dumps(InputError(advice)))  # As it comes back from a Dask worker.
    assert str(error) == "{--x}: use id_column=['No.', 'sold on'] or header=False"
    assert (
        spelled(error.message, as_flag) == "{--x}: use --id-column No. --id-column 'sold on' or --no-header"
    )
