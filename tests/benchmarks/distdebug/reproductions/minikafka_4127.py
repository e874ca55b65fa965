"""A leader restarts so quickly that its session never expires."""

from minikafka.cluster import Cluster
from minikafka.producer import Producer

cluster = Cluster(brokers=3)
world = cluster.world
cluster.controller.create_topic("orders", partitions=1, replication=3)
producer = Producer(world, "checkout")
producer.send("orders-0", "order-1")
world.run_for(500)

cluster.brokers[0].stop()
world.run_for(200)
cluster.brokers[0].start()
producer.send("orders-0", "order-2")
world.run_for(3000)

if producer.queue:
    world.log("ERROR", "checkout", "order-2 is still unsent after 3 s")
    raise SystemExit("fault reproduced")
