//! The broker of `weir solo`: channels within one process.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use tokio::sync::mpsc;

use crate::{Address, Lane, Raw};

#[derive(Default)]
pub struct Switchboard(Mutex<HashMap<(Address, Lane), mpsc::Sender<Raw>>>);

impl Switchboard {
    pub fn plug_in(&self, address: Address, lane: Lane, inbox: mpsc::Sender<Raw>) {
        let _ = inbox.try_send(Raw::Connected);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert((address, lane), inbox);
    }

    pub fn deliver(&self, to: Address, lane: Lane, frame: Vec<u8>) {
        let inboxes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(inbox) = inboxes.get(&(to, lane)) {
            let _ = inbox.try_send(Raw::Frame(frame));
        } else if to == Address::EveryWorker {
            for (_, inbox) in inboxes.iter().filter(|(key, _)| key.0 != Address::Leader && key.1 == lane) {
                let _ = inbox.try_send(Raw::Frame(frame.clone()));
            }
        }
    }
}
