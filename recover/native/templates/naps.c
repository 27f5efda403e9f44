/* A function that has threads is compiled to call these in each block and before each store.
   Naps make the threads take turns even on one core, and even in the middle of `sum += x`. */

static int dozes;

/* Naps grow rarer, so that a long run has only some hundreds. */
static void doze(void) {
  static _Thread_local word calls, next_nap;
  static _Atomic word naps;
  if (!dozes || ++calls < next_nap) return;
  next_nap = calls + 1 + mix(calls, naps++) % (6 + calls / 4);
  nanosleep(&(struct timespec){0, 1}, NULL);
}

void __sanitizer_cov_trace_pc(void) { doze(); }

/* Clang has hooks for stores alone. GCC has only ThreadSanitizer's, so the rest must be filled. */
#define ACCESSES(bytes)                               \
  void __sanitizer_cov_store##bytes(void) { doze(); } \
  void __tsan_write##bytes(void) { doze(); }          \
  void __tsan_read##bytes(void) {}
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16) ACCESSES(_range)

void __tsan_init(void) {}
void __tsan_func_entry(void) {}
void __tsan_func_exit(void) {}
void __tsan_atomic_thread_fence(void) { __sync_synchronize(); }
void __tsan_atomic_signal_fence(void) {}

#define ATOMIC(bits, type, name, ...) \
  type __tsan_atomic##bits##_##name(type *at, type value) { return __VA_ARGS__; }
#define FETCH(bits, type, name) \
  ATOMIC(bits, type, fetch_##name, __atomic_fetch_##name(at, value, __ATOMIC_SEQ_CST))
#define SWAP(bits, type, strength)                                                           \
  int __tsan_atomic##bits##_compare_exchange_##strength(type *at, type *old, type value) {   \
    return __atomic_compare_exchange_n(at, old, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }
#define ATOMICS(bits, type)                                                      \
  ATOMIC(bits, type, load, __atomic_load_n(at, __ATOMIC_SEQ_CST))                \
  ATOMIC(bits, type, store, __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST))    \
  ATOMIC(bits, type, exchange, __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)) \
  FETCH(bits, type, add) FETCH(bits, type, sub) FETCH(bits, type, and)           \
  FETCH(bits, type, or) FETCH(bits, type, xor) FETCH(bits, type, nand)           \
  SWAP(bits, type, strong) SWAP(bits, type, weak)
ATOMICS(8, uint8_t) ATOMICS(16, uint16_t) ATOMICS(32, uint32_t) ATOMICS(64, uint64_t)
