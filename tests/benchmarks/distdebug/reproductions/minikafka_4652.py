"""A consumer sleeps through a rebalance. Later, the one that took over its partition is replaced."""

from minikafka.cluster import Cluster
from minikafka.consumer import Consumer
from minikafka.coordinator import Coordinator
from minikafka.producer import Producer

cluster = Cluster(brokers=2)
world = cluster.world
cluster.controller.create_topic("parcels", partitions=2, replication=2)
group = Coordinator(world, "shipping", ["parcels-0", "parcels-1"])
producer = Producer(world, "warehouse")
shipped = []


def ship(consumer, parcel):
    if parcel in shipped:
        world.log("ERROR", consumer, f"Printed a second label for {parcel}")
    else:
        world.log("INFO", consumer, f"Printed a label for {parcel}")
    shipped.append(parcel)


def run_and_report(duration):
    world.run_for(duration)
    world.log("INFO", "dashboard", ", ".join(f"{name} done up to {offset}" for name, offset in group.offsets.items()))


first = Consumer(world, "shipper-a", "shipping", ship)
producer.send("parcels-1", "parcel-1")
run_and_report(500)
producer.send("parcels-0", "parcel-2")
while "parcel-2" not in shipped:
    world.run_for(10)
world.log("WARN", "shipper-a", "Host frozen")
first.running = False

second = Consumer(world, "shipper-b", "shipping", ship)
producer.send("parcels-1", "parcel-3")
producer.send("parcels-1", "parcel-4")
run_and_report(1000)
world.log("WARN", "shipper-a", "Host thawed")
first.running = True
run_and_report(300)
producer.send("parcels-0", "parcel-5")
run_and_report(500)

Consumer(world, "shipper-c", "shipping", ship)
world.run_for(200)
second.close()
run_and_report(500)

if len(shipped) != len(set(shipped)):
    raise SystemExit("fault reproduced")
