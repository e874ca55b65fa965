"""Both replicas go down just after a write is acknowledged, and the follower comes back first."""

from minikafka.cluster import Cluster
from minikafka.producer import Producer

cluster = Cluster(brokers=2)
world = cluster.world
leader, follower = cluster.brokers
cluster.controller.create_topic("payments", partitions=1, replication=2)
producer = Producer(world, "billing")
for number in (1, 2, 3):
    producer.send("payments-0", f"payment-{number}")
# The follower's fetch comes straight after the acknowledgement, so the power has to fail between the two.
acknowledge = producer.on_acknowledge


def cut_power_after_third(partition, offset, value):
    acknowledge(partition, offset, value)
    if value == "payment-3":
        leader.stop()
        follower.stop()


producer.on_acknowledge = cut_power_after_third
world.run_for(600)

follower.start()
world.run_for(1000)
producer.send("payments-0", "payment-4")
world.run_for(500)
leader.start()
world.run_for(500)

stored = cluster.dump("payments-0")
world.log("INFO", "audit", f"payments-0 holds {', '.join(stored)}")
if missing := [value for value in producer.acknowledged if value not in stored]:
    world.log("ERROR", "audit", f"Confirmed but absent: {', '.join(missing)}")
    raise SystemExit("fault reproduced")
