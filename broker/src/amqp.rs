//! RabbitMQ: two direct exchanges, and an exclusive queue for each listener.
//!
//! Nothing is persistent and nothing stays unacknowledged while a job runs, so the broker may be wiped at any time
//! and its consumer timeout never applies.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::StreamExt;
use lapin::options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{Channel, Connection, ConnectionProperties, Consumer, ExchangeKind};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use crate::{Address, Lane, Outgoing, Raw};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(3);
/// Seconds. A connection that was cut silently is noticed after about two of these.
const AMQP_HEARTBEAT: u16 = 10;
/// The leader sends itself an empty message this often.
const ECHO_EVERY: Duration = Duration::from_secs(2);
/// Without even an echo, the broker is taken to be stalled, as it is under a memory or disk alarm.
const STALLED_AFTER: Duration = Duration::from_secs(7);
const BULK_PREFETCH: u16 = 32;
/// What a queue may hold for a listener that has frozen. Past it the broker drops the oldest messages.
const QUEUE_BYTES: i64 = 64 << 20;

pub struct Server {
    uri: AMQPUri,
    to_leader: ShortString,
    to_workers: ShortString,
    pub events: ShortString,
}

impl Server {
    pub fn new(url: &str, namespace: &str) -> Result<Self> {
        // The parser's own message may quote the URL, password and all.
        let mut uri: AMQPUri = url
            .parse()
            .map_err(|_| anyhow!("the broker's URL is not of the form amqp://USER:PASSWORD@HOST:PORT/VHOST"))?;
        uri.query.heartbeat.get_or_insert(AMQP_HEARTBEAT);
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if namespace.is_empty() || namespace.len() > 100 || !namespace.chars().all(is_plain) {
            bail!("the broker namespace must be 1 to 100 letters, digits, `-`, `_` or `.`");
        }
        let exchange = |name: &str| format!("{namespace}.{name}").into();
        Ok(Self {
            uri,
            to_leader: exchange("to-leader"),
            to_workers: exchange("to-workers"),
            events: exchange("events"),
        })
    }

    pub async fn check(&self) -> Result<()> {
        let (connection, _) = self.connect().await?;
        Ok(connection.close(200, "checked".into()).await?)
    }

    pub async fn connect(&self) -> Result<(Connection, Channel)> {
        let connecting = async {
            let properties = ConnectionProperties::default().with_connection_name("weir".into());
            let connection = Connection::connect_uri(self.uri.clone(), properties).await?;
            let channel = connection.create_channel().await?;
            for exchange in [&self.to_leader, &self.to_workers] {
                let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
                channel
                    .exchange_declare(exchange.clone(), ExchangeKind::Direct, durable, FieldTable::default())
                    .await?;
            }
            lapin::Result::Ok((connection, channel))
        };
        let cause = match timeout(CONNECT_TIMEOUT, connecting).await {
            Ok(Ok(connected)) => return Ok(connected),
            Ok(Err(error)) => match error.kind() {
                lapin::ErrorKind::ProtocolError(refusal) => refusal.get_message().to_string(),
                lapin::ErrorKind::IOError(cause) => cause.to_string(),
                _ => error.to_string(),
            },
            Err(_) => format!("no answer within {} s", CONNECT_TIMEOUT.as_secs()),
        };
        bail!("cannot connect to RabbitMQ at {}:{}: {cause}", self.uri.authority.host, self.uri.authority.port)
    }

    fn route(&self, address: Address, lane: Lane) -> (ShortString, ShortString) {
        let lane = match lane {
            Lane::Control => "control",
            Lane::Bulk => "bulk",
        };
        match address {
            Address::Leader => (self.to_leader.clone(), lane.into()),
            Address::Worker(session) => (self.to_workers.clone(), format!("{}.{lane}", session.0).into()),
            Address::EveryWorker => (self.to_workers.clone(), format!("all.{lane}").into()),
        }
    }

    pub async fn keep_linked(
        self: Arc<Self>,
        me: Address,
        lane: Lane,
        deliver: mpsc::Sender<Raw>,
        mut outgoing: mpsc::Receiver<Outgoing>,
    ) {
        let reconnecting = async {
            let mut pause = FIRST_RETRY;
            loop {
                let Err(error) = self.link(me, lane, &deliver, &mut outgoing, &mut pause).await;
                if pause == FIRST_RETRY {
                    if lane == Lane::Control {
                        tracing::warn!(
                            "the link to the broker is down, and will be retried until it is back: {error:#}"
                        );
                    }
                    let _ = deliver.send(Raw::Disconnected).await;
                }
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_RETRY);
            }
        };
        tokio::select! {
            () = deliver.closed() => {}
            _ = reconnecting => {}
        }
    }

    /// A memory alarm blocks a connection that publishes, deliveries included, so consuming has one of its own.
    async fn link(
        &self,
        me: Address,
        lane: Lane,
        deliver: &mpsc::Sender<Raw>,
        outgoing: &mut mpsc::Receiver<Outgoing>,
        pause: &mut Duration,
    ) -> Result<Infallible> {
        let ((_consuming, from_broker), (_publishing, to_broker)) = tokio::try_join!(self.connect(), self.connect())?;
        let mut consumer = self.subscribe(&from_broker, me, lane).await?;
        // Whatever piled up during the outage is stale, and `Connected` makes both sides repeat what matters.
        while outgoing.try_recv().is_ok() {}
        if std::mem::replace(pause, FIRST_RETRY) != FIRST_RETRY && lane == Lane::Control {
            tracing::info!("the link to the broker is back");
        }
        let _ = deliver.send(Raw::Connected).await;

        let needs_echo = (me, lane) == (Address::Leader, Lane::Control);
        let consuming = async {
            loop {
                let delivery = match timeout(STALLED_AFTER, consumer.next()).await {
                    Ok(delivery) => delivery,
                    Err(_) if needs_echo => {
                        tracing::warn!("the broker delivers nothing; it may have raised a memory or disk alarm");
                        let _ = deliver.send(Raw::Disconnected).await;
                        let delivery = consumer.next().await;
                        let _ = deliver.send(Raw::Connected).await;
                        delivery
                    }
                    Err(_) => continue,
                };
                let delivery = delivery.context("the broker cancelled the consumer")??;
                if lane == Lane::Bulk {
                    let _ = deliver.send(Raw::Frame(delivery.data)).await;
                    delivery.acker.ack(Default::default()).await?;
                } else if !delivery.data.is_empty() {
                    let _ = deliver.try_send(Raw::Frame(delivery.data));
                }
            }
        };
        let publishing = async {
            let mut echoes = interval(ECHO_EVERY);
            echoes.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                let (to, frame, _room) = tokio::select! {
                    Some(message) = outgoing.recv() => message,
                    _ = echoes.tick(), if needs_echo => (me, Vec::new(), None),
                    else => return std::future::pending().await,
                };
                let (exchange, key) = self.route(to, lane);
                to_broker.basic_publish(exchange, key, Default::default(), &frame, Default::default()).await?.await?;
            }
        };
        tokio::select! {
            failed = consuming => failed,
            failed = publishing => failed,
        }
    }

    async fn subscribe(&self, channel: &Channel, me: Address, lane: Lane) -> Result<Consumer> {
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("classic".into()));
        arguments.insert("x-max-length-bytes".into(), AMQPValue::LongLongInt(QUEUE_BYTES));
        // The broker names the queue, so a new connection never clashes with one that it has not yet seen die.
        let exclusive = QueueDeclareOptions { exclusive: true, ..Default::default() };
        let queue = channel.queue_declare("".into(), exclusive, arguments).await?.name().clone();
        for address in [me].into_iter().chain((me != Address::Leader).then_some(Address::EveryWorker)) {
            let (exchange, key) = self.route(address, lane);
            channel.queue_bind(queue.clone(), exchange, key, Default::default(), FieldTable::default()).await?;
        }
        if lane == Lane::Bulk {
            channel.basic_qos(BULK_PREFETCH, Default::default()).await?;
        }
        let options = BasicConsumeOptions { no_ack: lane == Lane::Control, ..Default::default() };
        Ok(channel.basic_consume(queue, "".into(), options, FieldTable::default()).await?)
    }
}
