"""What a watch says of its run: a name, tags, and the ids of the job's trackers."""

import json

import pytest
from inside import ask, job


@pytest.mark.parametrize(("wrapped", "options"), [(False, ""), (True, ""), (True, "interval='1h'")])
def test_any_text_can_name_and_tag_a_run(rv, wrapped, options):
    code = f"""
        tags = {{"lr": 1e-3, 7: None, "text": "-a=b,c\\n\\0é\\udc80", "api_key": "hunter2hunter2"}}
        tags.update({{f"long_{{n}}": "x " * 450 for n in range(96)}})
        with runvitals.watch(name="-../a b", tags=tags, {options}) as run:
            pass
        tell(run.summary(), str(run.path))
    """
    own, path = ask(rv, code, wrapped=wrapped)
    for summary in (own, rv.summary(path)):
        tags = summary["tags"]
        assert (summary["name"], len(tags)) == ("-../a b", 100)
        assert (tags["lr"], tags["7"], tags["text"]) == ("0.001", "None", "-a=b,c\n\\0é\\udc80")
        assert "hunter2" not in tags["api_key"]


def test_a_block_has_its_own_labels_but_replaces_none_of_the_runs(rv):
    code = """
        blocks = []
        for lr in "12":
            with runvitals.watch(name="trial" + lr, tags={"lr": lr, "first": lr}) as run:
                blocks.append(run)
        tell(*[(run.summary()["name"], run.summary()["tags"]["lr"]) for run in blocks])
    """
    done = rv.run("record", "-q", "--name", "sweep", "--tag", "lr=all", *job(code))
    assert json.loads(done.stdout) == [["trial1", "1"], ["trial2", "2"]]
    assert rv.summary("sweep")["tags"] == {"lr": "all", "first": "1"}


def test_a_watch_with_its_own_output_does_not_name_the_outer_run(rv):
    ask(rv, "runvitals.watch('mine', name='a').start().stop(); tell(1)", wrapped=True)
    assert rv.summary("mine")["name"] == "a"
    assert rv.summary("outer")["name"] != "a"


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_tracker_run_that_begins_and_ends_inside_the_block_is_noted(rv, wrapped):
    code = """
        import types
        wandb = sys.modules["wandb"] = types.SimpleNamespace(run=None)
        with runvitals.watch() as run:
            wandb.run = types.SimpleNamespace(id="1a2b")
            until(lambda: "1a2b" in str(runvitals.load(run.path)["setup"]))
            wandb.run = object()
        tell(run.summary()["setup"], "mlflow" in sys.modules)
    """
    setup, has_mlflow = ask(rv, code, wrapped=wrapped)
    assert (setup["wandb_run_id"], setup.get("mlflow_run_id"), has_mlflow) == ("1a2b", None, False)
