"""Workers under a supervisor, and the things that go wrong around them."""

import json
import random
import signal
import threading
import time

from tests.support.installation import STARTUP_SECONDS, eventually


class Workers:
    """Each runs every stage. One that exits is started again, as a supervisor would."""

    def __init__(self, installed, count):
        self._installed = installed
        self._lock, self._done = threading.Lock(), threading.Event()
        self.running = [installed.spawn("worker") for _ in range(count)]
        self.own_exits = []  # the last words of those that nobody killed
        self._thread = threading.Thread(target=self._supervise)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    def _supervise(self):
        while not self._done.wait(0.2):
            with self._lock:
                for slot, worker in enumerate(self.running):
                    if worker.poll() is not None:
                        if worker.returncode != -signal.SIGKILL:
                            self.own_exits.append(worker.log.read_text()[-600:])
                        self.running[slot] = self._installed.spawn("worker")

    def await_started(self):
        eventually(
            lambda: all(worker.log.read_text().count('"running"') == 8 for worker in self.running),
            STARTUP_SECONDS,
        )

    def add(self):
        with self._lock:
            self.running.append(self._installed.spawn("worker"))

    def remove(self):
        with self._lock:
            oldest = self.running.pop(0)
        return self._installed.stop(oldest)


class Faults:
    """Each fault calls `send` to publish more traffic, so that it strikes while work is in hand."""

    def __init__(self, seed, installed, workers, brokers, postgres, model, send):
        self._chance = random.Random(seed)
        self._installed, self._workers, self._send = installed, workers, send
        self._brokers, self._postgres, self._model = brokers, postgres, model

    def strike(self, rounds):
        kinds = [self.kill_worker, self.swap_worker, self.crash_postgres, self.kill_broker, self.stop_model]
        for _ in range(rounds):
            for fault in self._chance.sample(kinds, len(kinds)):
                print(json.dumps({"at": time.strftime("%X"), "fault": fault.__name__}), flush=True)
                fault()

    def _get_busy(self):
        """Returns a moment after the model has been asked something new."""
        asked = self._extractions()
        self._send()
        eventually(lambda: self._extractions() > asked, 400)
        self._send()
        time.sleep(self._chance.uniform(0, 0.2))

    def _extractions(self):
        return sum(request.is_extraction for request in self._model.requests)

    def _outage(self):
        self._send()
        time.sleep(self._chance.uniform(1, 3))

    def kill_worker(self):
        self._get_busy()
        self._chance.choice(self._workers.running).kill()
        self._send()

    def swap_worker(self):
        self._send()
        self._workers.add()
        self._workers.await_started()
        self._get_busy()
        assert self._workers.remove() == 0, self._installed.logs()

    def crash_postgres(self):
        self._get_busy()
        self._postgres.kill()
        self._outage()
        self._postgres.start()

    def kill_broker(self):
        self._get_busy()
        broker = self._chance.choice(self._brokers)
        broker.kill()
        if len(self._brokers) > 1:
            self._get_busy()  # the other two must carry on without it
        broker.start()
        self._send()

    def stop_model(self):
        self._get_busy()
        self._model.stop()
        self._outage()
        self._model.start()
