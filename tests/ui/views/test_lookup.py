import cartpole_core as lab
from cartpole_core.store import open_store
from cartpole_core.ui.views.lookup import find


def test_an_experiment_is_read_again_only_when_it_has_changed():
    key = lab.train("cem", seeds=1, steps=500).id
    assert find(key) is find(key)
    lab.resume(key, steps=1000)
    assert find(key).recipe.budget == 1000
    lab.delete(key)
    assert find(key) is None
    open_store().library.set_deleted([key], False)
    assert find(key).id == key
    lab.delete(key, erase=True)
    assert find(key) is None
