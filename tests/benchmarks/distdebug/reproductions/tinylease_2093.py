"""A holder dies together with the primary. Another holder outlives the failover, and dies later."""

from tinylease.client import Client
from tinylease.cluster import Cluster

cluster = Cluster(size=3)
clock = cluster.clock
backup_job, indexer, standby = (Client(cluster, name) for name in ("worker-1", "worker-2", "worker-3"))
backup_job.lock("nightly-backup", ttl=5)
indexer.lock("search-index", ttl=5)
clock.advance(3.2)

backup_job.crash()
cluster.primary.crash()
clock.advance(4)
indexer.crash()
clock.advance(8)
standby.lock("search-index", ttl=5)

for _ in range(4):
    if standby.lock("nightly-backup", ttl=5):
        break
    clock.advance(15)
else:
    standby.log("ERROR", "giving up, tonight's backup was skipped")
    raise SystemExit("fault reproduced")
