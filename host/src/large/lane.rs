//! The slow lane. To parse, copy or encode megabytes takes tens of milliseconds, and on a serving thread
//! every request behind it would wait. So such work queues, and runs on threads of its own.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;
use tokio::task::{JoinHandle, block_in_place};

/// Work on this many bytes takes about a millisecond.
pub const MIN_SIZE: usize = 512 << 10;

/// Half of the cores are left to everything else.
static PERMITS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).div_ceil(2)));

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Serving,
    /// The next poll is to be in the lane.
    Leaving,
    InLane,
}

tokio::task_local! {
    static MODE: Cell<Mode>;
}

/// Call it before work on `size` bytes. If that is much, the task is in the lane until it next waits.
/// It does nothing in a task that [`spawn`] didn't start.
pub async fn enter_for(size: usize) {
    poll_fn(|cx| {
        let must_leave = |mode: &Cell<Mode>| mode.get() != Mode::InLane;
        if size < MIN_SIZE || !MODE.try_with(must_leave).unwrap_or(false) {
            return Poll::Ready(());
        }
        MODE.with(|mode| mode.set(Mode::Leaving));
        // A set of futures polls only those that have been woken.
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Starts a task that may enter the lane.
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    tokio::spawn(drive(Box::pin(future)))
}

/// It is this that waits for a permit, and not the part of `future` that asked for one. That part may
/// not be polled again for long, as when its client stalls, and would keep the permit from everyone.
async fn drive<F: Future>(mut future: Pin<Box<F>>) -> F::Output {
    let mut poll_in = |mode, cx: &mut Context<'_>| {
        MODE.sync_scope(Cell::new(mode), || (future.as_mut().poll(cx), MODE.with(Cell::get)))
    };
    loop {
        let served = poll_fn(|cx| match poll_in(Mode::Serving, cx) {
            (Poll::Pending, Mode::Leaving) => Poll::Ready(None),
            (polled, _) => polled.map(Some),
        });
        if let Some(output) = served.await {
            return output;
        }
        let _permit = PERMITS.acquire().await;
        let polled = poll_fn(|cx| Poll::Ready(off_serving_thread(|| poll_in(Mode::InLane, cx).0)));
        if let Poll::Ready(output) = polled.await {
            return output;
        }
    }
}

fn off_serving_thread<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        // Unit tests have no second thread to take over.
        RuntimeFlavor::CurrentThread => work(),
        _ => block_in_place(work),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn large_work_leaves_the_serving_thread_free() {
        let (has_begun, begun) = tokio::sync::oneshot::channel();
        let (release, released) = channel();
        let large = spawn(async move {
            enter_for(MIN_SIZE).await;
            has_begun.send(()).unwrap();
            released.recv().unwrap()
        });
        begun.await.unwrap();
        spawn(async move {
            enter_for(MIN_SIZE - 1).await;
            release.send("served").unwrap();
        });
        assert_eq!(large.await.unwrap(), "served");
    }

    #[tokio::test]
    async fn work_that_asks_for_a_permit_and_is_then_left_alone_holds_up_no_other() {
        for _ in 0..256 {
            spawn(async {
                let mut stalled = Box::pin(enter_for(MIN_SIZE));
                assert!((&mut stalled).now_or_never().is_none());
                std::future::pending::<()>().await;
            });
        }
        let mode = spawn(enter_for(MIN_SIZE).map(|()| MODE.with(Cell::get)));
        assert!(mode.await.unwrap() == Mode::InLane);
    }
}
