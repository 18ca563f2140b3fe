//! The topic exchange of events. Unlike the protocol's messages, these are persistent and confirmed.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, ensure};
use lapin::options::ExchangeDeclareOptions;
use lapin::types::{FieldTable, ShortString};
use lapin::{BasicProperties, Channel, Connection, ExchangeKind};
use tokio::time::timeout;

use crate::amqp::Server;

const ANSWER_WAIT: Duration = Duration::from_secs(20);
const PERSISTENT: u8 = 2;

pub struct Publication {
    pub id: String,
    /// At most 255 bytes.
    pub routing_key: String,
    /// A CloudEvent in JSON.
    pub body: Vec<u8>,
}

/// It has a connection of its own. After an error, make another.
pub struct Publisher {
    connection: Connection,
    channel: Channel,
    exchange: ShortString,
}

impl Publisher {
    pub(crate) async fn connect(server: &Server) -> Result<Self> {
        let (connection, channel) = server.connect().await?;
        let this = Self { connection, channel, exchange: server.events.clone() };
        let declaring = async {
            let (exchange, durable) =
                (this.exchange.clone(), ExchangeDeclareOptions { durable: true, ..Default::default() });
            this.channel.exchange_declare(exchange, ExchangeKind::Topic, durable, FieldTable::default()).await?;
            Ok(this.channel.confirm_select(Default::default()).await?)
        };
        this.patiently(declaring).await?;
        Ok(this)
    }

    pub fn is_connected(&self) -> bool {
        self.channel.status().connected()
    }

    /// Sends them in order, and returns once the broker has taken charge of all. After an error any may have arrived.
    pub async fn publish(&self, publications: &[Publication]) -> Result<()> {
        let publishing = async {
            let mut confirms = Vec::with_capacity(publications.len());
            for Publication { id, routing_key, body } in publications {
                let properties = BasicProperties::default()
                    .with_delivery_mode(PERSISTENT)
                    .with_content_type("application/cloudevents+json".into())
                    .with_message_id(id.as_str().into());
                let (exchange, key) = (self.exchange.clone(), routing_key.as_str().into());
                confirms.push(self.channel.basic_publish(exchange, key, Default::default(), body, properties).await?);
            }
            for confirm in confirms {
                ensure!(confirm.await?.is_ack(), "a queue that is bound to {} refused an event", self.exchange);
            }
            Ok(())
        };
        self.patiently(publishing).await
    }

    /// An alarm is waited out: a new connection would be blocked too, and the broker would keep each one open.
    async fn patiently(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let mut work = pin!(work);
        loop {
            if let Ok(done) = timeout(ANSWER_WAIT, &mut work).await {
                return done;
            }
            ensure!(self.connection.status().blocked() && self.is_connected(), "the broker does not answer");
        }
    }
}
