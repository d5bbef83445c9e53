//! Using all of the processor: every core, and the widest vectors that it has.

use std::sync::{Mutex, PoisonError};

/// Shares the items among candle's threads. `work` must not call this, or candle's products.
pub fn for_each<I: Iterator + Send>(items: I, work: impl Fn(I::Item) + Sync) {
    if items.size_hint().1.is_some_and(|most| most <= 1) {
        return items.for_each(work);
    }
    let items = Mutex::new(items);
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    candle_core::utils::barrier_pool().execute(|_| {
        while let Some(item) = next() {
            work(item);
        }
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
