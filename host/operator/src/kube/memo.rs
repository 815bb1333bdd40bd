//! Answers that are asked of the server once, and then remembered.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tenon_core::ApiError;
use tokio::time::Instant;

/// One remembered answer. A question that hangs holds up only those who ask the same one.
pub struct Memo<T> {
    answer: Mutex<Option<T>>,
    /// Locked while the server is asked, so that an old answer never replaces a newer one. It holds the last failure.
    asking: tokio::sync::Mutex<Option<(Instant, ApiError)>>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { answer: Mutex::default(), asking: Default::default() }
    }
}

impl<T: Clone> Memo<T> {
    /// Gives the answer, and asks for it only if there is none. Callers that wait for one request share its failure.
    pub async fn get<F: Future<Output = Result<T, ApiError>>>(&self, ask: impl FnOnce() -> F) -> Result<T, ApiError> {
        if let Some(answer) = self.answer.lock().clone() {
            return Ok(answer);
        }
        let waiting_since = Instant::now();
        let mut failure = self.asking.lock().await;
        if let Some(answer) = self.answer.lock().clone() {
            return Ok(answer);
        }
        if let Some((_, error)) = failure.as_ref().filter(|(failed_at, _)| *failed_at > waiting_since) {
            return Err(error.clone());
        }
        // Boxed, or each of the many lookups that are answered at once would carry a whole request.
        let answer = Box::pin(ask()).await;
        *failure = answer.as_ref().err().map(|error| (Instant::now(), error.clone()));
        *self.answer.lock() = answer.as_ref().ok().cloned();
        answer
    }

    /// Asks again, and gives the answer from before with the new one. With no answer yet, it asks nothing.
    pub async fn refresh(&self, ask: impl Future<Output = Result<T, ApiError>>) -> Result<Option<(T, T)>, ApiError> {
        let _asking = self.asking.lock().await;
        if self.answer.lock().is_none() {
            return Ok(None);
        }
        let answer = ask.await?;
        Ok(self.answer.lock().replace(answer.clone()).map(|before| (before, answer)))
    }
}

/// A [`Memo`] for each key.
pub struct Memos<K, T>(Mutex<HashMap<K, Arc<Memo<T>>>>);

impl<K: Clone + Eq + Hash, T> Memos<K, T> {
    /// Remembers nothing yet.
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The memo for this key.
    pub fn of<Q: Eq + Hash + ToOwned<Owned = K> + ?Sized>(&self, key: &Q) -> Arc<Memo<T>>
    where
        K: std::borrow::Borrow<Q>,
    {
        let mut memos = self.0.lock();
        match memos.get(key) {
            Some(memo) => memo.clone(),
            None => memos.entry(key.to_owned()).or_default().clone(),
        }
    }

    /// All keys that have been asked about.
    pub fn keys(&self) -> Vec<K> {
        self.0.lock().keys().cloned().collect()
    }

    /// Forgets some answers. One that is on its way is not remembered either.
    pub fn forget(&self, is_outdated: impl Fn(&K) -> bool) {
        self.0.lock().retain(|key, _| !is_outdated(key));
    }
}
