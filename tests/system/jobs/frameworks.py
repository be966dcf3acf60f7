"""Trains with the real frameworks, which take so long to import that one process serves all tests.

Each line of input names a scenario, a folder and an environment. The answer is a line of JSON.
"""

import contextlib
import gc
import json
import os
import signal
import sys
import time
import traceback
import warnings

import psutil
import runvitals
import torch
from gpu_sim import GIB, NOT_SUPPORTED, GpuSim
from harness import wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def occupy_the_gpu():
    gpu = GpuSim.inherited().gpu(0)
    gpu.hold(os.getpid(), 8 * GIB, 90)
    return gpu


def curves(folder):
    events = EventAccumulator(str(folder)).Reload()
    tags = events.Tags()["scalars"]
    return {tag: [(point.step, point.value) for point in events.Scalars(tag)] for tag in tags}


def recorder_of(run):
    """Its pid. It is not this process's child, but it holds the run's file."""
    folder = str(run.path.resolve())
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(psutil.Error):
            is_recorder = process.info["name"] == "rv-recorder"
            if is_recorder and any(file.path.startswith(folder) for file in process.open_files()):
                return process.pid
    raise LookupError(f"nothing records in {folder}")


def ignite_with_a_failing_driver():
    from ignite.engine import Engine, Events
    from ignite.handlers import TensorboardLogger
    from runvitals.ignite import GpuInfo

    gpu = occupy_the_gpu()
    seen = []

    def iterate(engine, batch):
        if batch == 2:
            gpu.fail("nvmlDeviceGetUtilizationRates", NOT_SUPPORTED)
            wait_until(lambda: "gpu0_utilization_percent" not in info.run.sample())

    trainer, evaluator = Engine(iterate), Engine(lambda *_: None)
    info = GpuInfo(gpus=0)
    info.attach(trainer)
    info.attach(evaluator, name="card", event_name=Events.COMPLETED)
    trainer.on(Events.ITERATION_COMPLETED)(lambda: seen.append(dict(trainer.state.metrics)))
    trainer.on(Events.ITERATION_COMPLETED(once=1))(lambda: evaluator.run(range(50)))
    with TensorboardLogger(log_dir="logs") as logger:
        logger.attach_output_handler(trainer, Events.ITERATION_COMPLETED, "t", metric_names="all")
        trainer.run(range(4))
    return seen, evaluator.state.metrics, curves("logs"), info.run.summary()


def ignite_with_a_stuck_recorder():
    from ignite.engine import Engine, Events
    from runvitals import _training
    from runvitals.ignite import GpuInfo

    seen, stopped = [], []

    def iterate(engine, batch):
        if batch == 1:
            stopped.append(recorder_of(info.run))
            os.kill(stopped[0], signal.SIGSTOP)
            _training.STALE_SECONDS = 0.05
            time.sleep(0.1)

    engine, info, usual = Engine(iterate), GpuInfo(), _training.STALE_SECONDS
    info.attach(engine)
    engine.on(Events.ITERATION_COMPLETED)(lambda: seen.append(sorted(engine.state.metrics)))
    engine.on(Events.EPOCH_COMPLETED)(lambda: os.kill(stopped[0], signal.SIGCONT))
    engine.run(range(3))
    _training.STALE_SECONDS = usual
    return seen


def ignite_that_fails():
    from ignite.engine import Engine
    from runvitals.ignite import GpuInfo

    engine, info = Engine(lambda engine, batch: 1 / batch), GpuInfo(output="a")
    info.attach(engine)
    try:
        engine.run([1, 0])
    except ZeroDivisionError as error:
        raised = repr(error)
    del engine, info
    gc.collect()
    return raised, runvitals.load("a")["state"]


def lightning_parts(package, fail_at=None):
    class Model(package.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(8, 1)

        def training_step(self, batch, batch_idx):
            if batch_idx == fail_at:
                raise ArithmeticError("diverged")
            time.sleep(0.02)
            loss = self.layer(batch).square().mean()
            self.log("loss", loss)
            return loss

        def validation_step(self, batch, batch_idx):
            self.layer(batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    quiet = ("enable_progress_bar", "enable_model_summary", "enable_checkpointing")
    options = dict.fromkeys(quiet, False) | {"accelerator": "cpu", "max_epochs": 2}
    return Model(), torch.utils.data.DataLoader(torch.randn(48, 8), batch_size=4), options


def lightning_callback(**options):
    import lightning  # noqa: F401
    import pytorch_lightning  # noqa: F401
    from runvitals.lightning import RunvitalsCallback

    return RunvitalsCallback(**options)


def lightning_fit():
    import lightning

    occupy_the_gpu()
    model, loader, options = lightning_parts(lightning)
    callback = lightning_callback()
    logger = lightning.pytorch.loggers.TensorBoardLogger("logs")
    options |= {"accumulate_grad_batches": 2, "log_every_n_steps": 4}
    lightning.Trainer(callbacks=[callback], logger=logger, **options).fit(model, loader, loader)
    return callback.run.summary(), curves(logger.log_dir)


def lightning_that_fails():
    import pickle

    import pytorch_lightning

    model, loader, options = lightning_parts(pytorch_lightning, fail_at=3)
    # As it would reach a spawned rank.
    callback = pickle.loads(pickle.dumps(lightning_callback(output="a")))
    try:
        pytorch_lightning.Trainer(callbacks=[callback], logger=False, **options).fit(model, loader)
    except ArithmeticError as error:
        return repr(error), runvitals.load("a")


def lightning_by_hand():
    import lightning

    model, loader, options = lightning_parts(lightning)

    def training_step(batch, batch_idx):
        model.manual_backward(model.layer(batch).sum())
        model.optimizers().step()

    model.automatic_optimization, model.training_step = False, training_step
    model.test_step, model.forward = lambda *_: None, model.layer.forward
    callback = lightning_callback()
    trainer = lightning.Trainer(callbacks=[callback], logger=False, limit_val_batches=0, **options)
    summaries = []
    for call in (trainer.fit, trainer.test, trainer.predict):
        call(model, loader)
        summaries.append(callback.run.summary())
    return summaries


def lightning_with_two_optimizers():
    import lightning

    model, loader, options = lightning_parts(lightning)

    def training_step(batch, batch_idx):
        for optimizer in model.optimizers():
            model.manual_backward(model.layer(batch).sum())
            optimizer.step()
        model.log("loss", 1.0)

    model.automatic_optimization, model.training_step = False, training_step
    model.configure_optimizers = lambda: [torch.optim.SGD(model.parameters(), lr=0) for _ in "ab"]
    callback = lightning_callback()
    logger = lightning.pytorch.loggers.TensorBoardLogger("logs")
    options |= {"log_every_n_steps": 8, "limit_val_batches": 0}
    lightning.Trainer(callbacks=[callback], logger=logger, **options).fit(model, loader)
    return callback.run.summary(), curves(logger.log_dir)


def transformers_parts():
    import transformers

    config = transformers.GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=1)
    model = transformers.GPT2LMHeadModel(config)
    model.register_forward_hook(lambda *_: time.sleep(0.02))
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(32, (48, 8))]
    return model, rows


def transformers_train():
    import transformers
    from runvitals.transformers import RunvitalsCallback

    occupy_the_gpu()
    model, rows = transformers_parts()
    arguments = transformers.TrainingArguments(
        "out",
        use_cpu=True,
        max_steps=12,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        logging_steps=4,
        eval_strategy="steps",
        eval_steps=6,
        save_steps=12,
        report_to="tensorboard",
        disable_tqdm=True,
    )
    callback = RunvitalsCallback()
    trainer = transformers.Trainer(
        model, arguments, train_dataset=rows, eval_dataset=rows[:4], callbacks=[callback]
    )
    trainer.train()
    returned = trainer.evaluate()
    (log,) = {folder for folder, _, files in os.walk(".") if "tfevents" in "".join(files)}
    return callback.run.summary(), curves(log), trainer.state.log_history, returned


def backward():
    torch.ones(1, requires_grad=True).sum().backward()


@contextlib.contextmanager
def watch_that_counts():
    """Starts once the recorder has found PyTorch's counter."""
    with runvitals.watch() as run:
        wait_until(lambda: backward() or "steps" in run.sample())
        yield run


def no_training_but_a_fork():
    """Both processes have a counter above zero, and neither makes a pass while it is watched."""
    backward()
    with runvitals.watch() as run:
        for _ in torch.utils.data.DataLoader(range(20), num_workers=1):
            torch.nn.Linear(8, 1)(torch.ones(8))
            run.sample()
    return run.summary()["steps"]


def passes_and_then_marks():
    with watch_that_counts() as run:
        before = run.sample()["steps"]
        for _ in range(30):
            backward()
        passes, counted = run.sample()["steps"] - before, run.summary()["steps"]
        rises = []
        for _ in range(3):
            runvitals.step()
            rises.append(run.sample()["steps"] - before - passes)
            backward()
            backward()
    return passes, counted, rises, run.summary()


def transformers_with_no_marks():
    import transformers

    class Handshake(transformers.TrainerCallback):
        def on_train_end(self, *_, **__):
            numbers.append(run.sample()["step_number"])

    model, rows = transformers_parts()
    options = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 3}
    arguments = transformers.TrainingArguments(
        "out", use_cpu=True, max_steps=6, save_steps=6, disable_tqdm=True, **options
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=rows, callbacks=[Handshake()])
    numbers = []
    with watch_that_counts() as run:
        trainer.train()
        trainer.train()
        state = transformers.TrainerState.load_from_json("out/checkpoint-6/trainer_state.json")
        state.global_step, arguments.max_steps = 5000, 5005
        state.save_to_json("out/checkpoint-6/trainer_state.json")
        trainer.train(resume_from_checkpoint="out/checkpoint-6")
    return numbers, run.summary()["steps"]


def lightning_with_no_marks():
    import lightning

    def fit(epochs, checkpoint=None):
        model, loader, options = lightning_parts(lightning)
        options |= {"accumulate_grad_batches": 3, "limit_val_batches": 0, "max_epochs": epochs}
        # A resumed loop does not tell where it began, so it must be seen in its first step.
        if checkpoint:
            model.on_after_backward = run.sample
        model.on_train_end = lambda: numbers.append(run.sample()["step_number"])
        trainer = lightning.Trainer(logger=False, **options)
        trainer.fit(model, loader, ckpt_path=checkpoint)
        trainer.save_checkpoint("saved")

    numbers = []
    with watch_that_counts() as run:
        fit(2)
        fit(3, "saved")
    return numbers, run.summary()["steps"]


def mlflow_with_a_resume():
    import mlflow
    from mlflow.system_metrics.metrics.cpu_monitor import CPUMonitor
    from mlflow.system_metrics.metrics.gpu_monitor import GPUMonitor
    from runvitals.mlflow import SystemMetrics

    os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
    mlflow.set_tracking_uri(f"file://{os.getcwd()}/mlruns")
    try:
        SystemMetrics()
    except ValueError as error:
        refusal = str(error)

    occupy_the_gpu()
    client = mlflow.MlflowClient()

    def history(key):
        return client.get_metric_history(run_id, key)

    with mlflow.start_run() as active:
        run_id = active.info.run_id
        with runvitals.watch(on_sample=SystemMetrics()) as first:
            wait_until(lambda: history("system/cpu_utilization_percentage"))
    with runvitals.watch(on_sample=SystemMetrics(run_id, client=client), log_every=10) as run:
        pass

    ids = [one.summary()["setup"].get("mlflow_run_id") for one in (first, run)]
    assert ids == [run_id, None], ids

    own = {}
    for monitor in (CPUMonitor(), GPUMonitor()):
        monitor.collect_metrics()
        own |= {f"system/{key}": value for key, value in monitor.aggregate_metrics().items()}
    steps = [metric.step for metric in history("system/system_memory_usage_megabytes")]
    return refusal, client.get_run(run_id).data.metrics, own, steps, run.latest()


def serve():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    torch.set_num_threads(1)
    for line in sys.stdin:
        name, folder, environment = json.loads(line)
        os.chdir(folder)
        os.environ.update(environment)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", runvitals.MonitoringWarning)
            try:
                answer = {"result": globals()[name]()}
            except Exception:
                answer = {"error": traceback.format_exc()}
        ours = [one for one in caught if one.category is runvitals.MonitoringWarning]
        answer["warnings"] = [str(one.message) for one in ours]
        print(json.dumps(answer, default=dict), file=answers, flush=True)


serve()
