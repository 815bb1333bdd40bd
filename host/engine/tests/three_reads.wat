;; A plugin that asks whether the kinds A, B and C are served. It is ready if just A and C are, and traps otherwise.
(component
  (import "tenon:operator/types@1.0.0" (instance $types
    (type $fields (record (field "reason" string) (field "message" string)))
    (export "cause" (type $cause (eq $fields)))
    (type $cases (variant (case "ready" (option $cause)) (case "progressing" $cause) (case "waiting" $cause)
      (case "invalid" $cause) (case "failed" $cause)))
    (export "outcome" (type (eq $cases)))))
  (alias export $types "outcome" (type $outcome))
  (import "tenon:operator/cluster@1.0.0" (instance $cluster
    (export "serves" (func (param "api-version" string) (param "kind" string) (result bool)))))

  (core module $heap
    (memory (export "memory") 1)
    (data (i32.const 0) "v1ABC")
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024)))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))
  (core func $serves (canon lower (func $cluster "serves") (memory $memory)))

  (core module $main
    (import "host" "serves" (func $serves (param i32 i32 i32 i32) (result i32)))
    (func $expect (param $kind i32) (param $served i32)
      (if (i32.ne (local.get $served) (call $serves (i32.const 0) (i32.const 2) (local.get $kind) (i32.const 1)))
        (then unreachable)))
    (func (export "run") (param i32 i32 i32 i32) (result i32)
      (call $expect (i32.const 2) (i32.const 1))
      (call $expect (i32.const 3) (i32.const 0))
      (call $expect (i32.const 4) (i32.const 1))
      ;; Zeroed memory reads as `ready(none)`.
      (i32.const 512)))
  (core instance $main (instantiate $main (with "host" (instance (export "serves" (func $serves))))))

  (func $run (param "object" string) (param "config" string) (result $outcome)
    (canon lift (core func $main "run") (memory $memory) (realloc $realloc)))
  (instance $reconciler (export "reconcile" (func $run)) (export "finalize" (func $run)))
  (export "tenon:operator/reconciler@1.0.0" (instance $reconciler)))
