import runpy


def test_every_file_meets_its_expectations(corpus, pytestconfig):
    bench = runpy.run_path(str(pytestconfig.rootpath / "bench/documents.py"))
    faults = {
        name: bench["faults"](bench["read"]((corpus / "documents" / name).read_bytes()), expected)
        for name, expected in bench["expectations"](corpus).items()
    }
    assert faults
    assert {name: found for name, found in faults.items() if found} == {}
