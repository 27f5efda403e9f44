from paper_tables.generate import HERE, generated_files


def test_the_committed_tables_are_current():
    for name, content in generated_files().items():
        committed = (HERE / name).read_text(encoding="utf-8")
        assert committed == content, f"paper_tables/{name} is stale: run `make tables`"
