//! Using all of the processor: every core, and the widest vectors that it has.

use std::sync::Mutex;

use crate::sync::lock;

/// Shares the items among the threads. It is quickest inside candle's `with_threadpool`.
///
/// candle's own barrier spins until every thread has had a turn, which on a busy machine takes far
/// longer than the work. Here a thread that is not running is not waited for.
pub fn for_each<I: Iterator + Send>(items: I, work: impl Fn(I::Item) + Sync) {
    if items.size_hint().1.is_some_and(|most| most <= 1) {
        return items.for_each(work);
    }
    let items = Mutex::new(items);
    let next = || lock(&items).next();
    let drain = || std::iter::from_fn(next).for_each(&work);
    rayon::in_place_scope(|scope| {
        (1..rayon::current_num_threads()).for_each(|_| scope.spawn(|_| drain()));
        drain();
    });
}

/// Runs a copy of `work` that is compiled for this processor's vectors. Only what is inlined is
/// compiled so: the closure and all that it calls must be `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if is_x86_feature_detected!("avx512bw") {
            // SAFETY: the processor has AVX-512 BW, which builds on AVX-512 F.
            return unsafe { with_avx512(work) };
        }
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: the processor has both features.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
