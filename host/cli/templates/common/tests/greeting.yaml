name: the ConfigMap follows its Greeting
given: [../examples/greeting.yaml]
steps:
  - outcome: {Greeting/first: ready}
    expect:
      ConfigMap/first: {data: {text: "Hello, world"}}
      Greeting/first: {status: {configMap: first}}
  - patch:
      Greeting/first: {spec: {who: Ada}}
    expect:
      ConfigMap/first: {data: {text: "Hello, Ada"}}
---
name: an empty name is refused, and the last greeting stays
given: [../examples/greeting.yaml]
steps:
  - patch:
      Greeting/first: {spec: {who: ""}}
    outcome: {Greeting/first: invalid NobodyToGreet}
    unchanged: [ConfigMap/first]
