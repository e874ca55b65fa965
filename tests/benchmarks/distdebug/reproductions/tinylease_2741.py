"""Workers take turns at a lock until the journal is compacted. Then the primary dies."""

from tinylease.client import Client
from tinylease.cluster import Cluster
from tinylease.errors import StaleToken
from tinylease.store import FencedStore

cluster = Cluster(size=3)
clock = cluster.clock
store = FencedStore(clock)
workers = [Client(cluster, name) for name in ("worker-1", "worker-2")]


def export(worker):
    token = worker.lock("ledger", ttl=5)
    try:
        store.write("ledger", f"exported at {clock.now}", token)
    except StaleToken:
        worker.log("ERROR", "export failed")
        return False
    finally:
        worker.unlock("ledger")
        clock.advance(2)
    return True


Client(cluster, "scheduler").lock("schedule", ttl=10)
for turn in range(4):
    export(workers[turn % 2])
Client(cluster, "mailer").lock("outbox", ttl=10)
cluster.primary.crash()
clock.advance(3)

exported = [export(worker) for worker in workers]
if not all(exported):
    raise SystemExit("fault reproduced")
