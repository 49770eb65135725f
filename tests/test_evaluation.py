from benchmarks.evaluation.evaluate import evaluate
from syncward.tools.code_runner import FLAGS


def test_every_way_of_solving_each_task_gives_the_simulators_answer_on_a_small_shop(world, monkeypatch):
    for flag in FLAGS:
        monkeypatch.setenv(flag, "1")
    results = list(evaluate(world, 600))
    assert (len(results), {costs["query"].calls for task, costs in results if task.kind == "aggregate"}) == (17, {1})
