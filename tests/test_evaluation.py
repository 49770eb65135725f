from benchmarks.evaluation.chores import CHORES, do_chores
from benchmarks.evaluation.evaluate import evaluate
from benchmarks.evaluation.shop import stock
from syncward.tools.code_runner import FLAGS


def test_every_way_of_solving_each_task_gives_the_simulators_answer_on_a_small_shop(world, monkeypatch):
    for flag in FLAGS:
        monkeypatch.setenv(flag, "1")
    results = list(evaluate(world, 600))
    assert (len(results), {costs["query"].calls for task, costs in results if task.kind == "aggregate"}) == (17, {1})


def test_every_chore_is_done_in_a_few_calls_and_one_approval(world):
    stock(world.brevo, 200)
    assert [chore for chore, agent in do_chores(world) if agent.is_within_limits] == CHORES
