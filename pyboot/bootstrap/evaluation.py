from pyboot.bootstrap.run import _Task  # SHIM


def evaluate(batch, statistic, engine):
    return _Task.of(batch, statistic, batch.start.bookmark()).run(batch.replay, engine)
