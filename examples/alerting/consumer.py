#!/usr/bin/env python3
"""Prints a line for each failed run and missed SLA, including those that happened while it was down.

    pip install 'pika<2'
    AMQP_URL=amqp://USER:PASSWORD@HOST/%2f ./consumer.py [--project NAME]

Replace `alert` with a call to your pager.
"""

import argparse
import json
import os
import sys
import time
from typing import Any

import pika
import pika.exceptions
from pika.exchange_type import ExchangeType

CHANGES = ("run.failed", "run.killed", "sla.missed")


def alert(event: dict[str, Any]) -> None:
    data = event["data"]
    cause = data.get("detail") or data.get("description")
    # A deadline can be missed with no run.
    where = "".join(f" {key} {data[key]}" for key in ("run", "job") if data[key] is not None)
    # An SLA says whether its miss is meant to wake anyone.
    if data.get("alerts", True):
        print(f"{event['time']} {event['type']} {data['project']}/{data['flow']}{where}: {cause}", flush=True)


def consume(url: str, exchange: str, queue: str, project: str, handled: dict[str, int]) -> None:
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        channel.exchange_declare(exchange, ExchangeType.topic, durable=True)
        # A durable queue gathers events while nobody reads it.
        channel.queue_declare(queue, durable=True)
        for change in CHANGES:
            channel.queue_bind(queue, exchange, f"{change}.{project}.*")
        channel.basic_qos(prefetch_count=100)
        print(f"listening on {queue}", file=sys.stderr)
        for delivery, _, body in channel.consume(queue):
            assert delivery and delivery.delivery_tag and body
            event = json.loads(body)
            # An event may come twice. Ids only rise, so remembering the last one is enough to drop repeats.
            if int(event["id"]) > handled.get(event["source"], 0):
                alert(event)
                handled[event["source"]] = int(event["id"])
            channel.basic_ack(delivery.delivery_tag)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print Weir's failures as they happen.")
    parser.add_argument("--project", default="*", help="as in a routing key, so with %%2E for a dot")
    parser.add_argument("--exchange", default="weir.events")
    parser.add_argument("--queue", default="example-alerts")
    args = parser.parse_args()
    url = os.environ.get("AMQP_URL") or sys.exit("AMQP_URL is not set")
    handled: dict[str, int] = {}
    while True:
        try:
            consume(url, args.exchange, args.queue, args.project, handled)
        except pika.exceptions.AMQPConnectionError as error:
            print(f"the broker is out of reach: {error!r}", file=sys.stderr)
        time.sleep(2)


if __name__ == "__main__":
    main()
