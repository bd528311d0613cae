;; The core of typed.wit.
(module
  (import "wasi:sockets/instance-network@0.2.0" "instance-network" (func $network (result i32)))
  (import "wasi:sockets/tcp-create-socket@0.2.0" "create-tcp-socket" (func $tcp (param i32 i32)))
  (import "wasi:sockets/udp-create-socket@0.2.0" "create-udp-socket" (func $udp (param i32 i32)))
  (import "wasi:sockets/ip-name-lookup@0.2.0" "resolve-addresses"
    (func $resolve (param i32 i32 i32 i32)))
  (memory (export "memory") 1)
  (global $free (mut i32) (i32.const 64))

  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    global.get $free
    (global.set $free
      (i32.and (i32.add (i32.add (global.get $free) (local.get $size)) (i32.const 7))
               (i32.const -8))))

  (func (export "cordon:tests/values#echo") (param i32) (result i32) local.get 0)
  (func (export "cordon:tests/values#add") (param i32 i32) (result i32)
    (i32.add (local.get 0) (local.get 1)))
  (func (export "cordon:tests/other#add") (param i32 i32) (result i32) i32.const 42)
  (func (export "cordon:tests/values#halve") (param i32) (result i32)
    (i32.store8 (i32.const 0) (i32.and (local.get 0) (i32.const 1)))
    (i32.store (i32.const 4) (i32.shr_u (local.get 0) (i32.const 1)))
    i32.const 0)

  ;; From result<handle, error-code> at 0 to result<_, error-code> there.
  (func $outcome (result i32)
    (i32.store8 (i32.const 1) (i32.load8_u (i32.const 4)))
    i32.const 0)
  (func (export "cordon:tests/net#open-tcp") (result i32)
    (call $tcp (i32.const 0) (i32.const 0))
    call $outcome)
  (func (export "cordon:tests/net#open-udp") (result i32)
    (call $udp (i32.const 0) (i32.const 0))
    call $outcome)
  (func (export "cordon:tests/net#look-up") (param i32 i32) (result i32)
    (call $resolve (call $network) (local.get 0) (local.get 1) (i32.const 0))
    call $outcome))
