//! Work that runs to its end even if its caller hangs up.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::runtime::Handle;
use tokio_util::task::task_tracker::TaskTrackerToken;
use visto_store::capacity::Account;

/// The caller's own task runs it, which spares two wake-ups, and a new task takes over only if that one goes.
#[must_use]
pub struct Detached<T: Send + 'static>(Option<(BoxFuture<'static, T>, TaskTrackerToken)>, Account);

impl<T: Send> Detached<T> {
    /// `token` is held until the work ends.
    pub(crate) fn new(work: BoxFuture<'static, T>, token: TaskTrackerToken) -> Self {
        Self(Some((work, token)), Account::current())
    }
}

impl<T: Send> Future for Detached<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let Some((work, _)) = &mut self.0 else { return Poll::Pending };
        let output = ready!(work.as_mut().poll(context));
        self.0 = None;
        Poll::Ready(output)
    }
}

impl<T: Send> Drop for Detached<T> {
    fn drop(&mut self) {
        if let Some((work, token)) = self.0.take().filter(|_| !std::thread::panicking())
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(self.1.clone().run(work).map(|_| drop(token)));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::sync::oneshot;
    use tokio_util::task::TaskTracker;

    use super::Detached;

    #[tokio::test]
    async fn work_that_has_begun_ends_after_its_caller_has_gone() {
        let ((release, released), (finish, finished)) = (oneshot::channel(), oneshot::channel());
        let tasks = TaskTracker::new();
        let work = Detached::new(Box::pin(async move { finish.send(released.await) }), tasks.token());
        assert!(work.now_or_never().is_none());
        assert_eq!(tasks.len(), 1);
        assert_eq!(release.send(7), Ok(()));
        assert_eq!(finished.await, Ok(Ok(7)));
    }
}
