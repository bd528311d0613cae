;; Prints its variables, each with a NUL after it.
(module
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "_start")
    ;; An iovec at 0, for the strings at 1024.
    (i32.store (i32.const 0) (i32.const 1024))
    (drop (call $sizes (i32.const 8) (i32.const 4)))
    (drop (call $get (i32.const 16) (i32.const 1024)))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
