name: YAML is compared by what it means
given: [given/yaml.yaml]
steps:
  - expect:
      Secret/app-active: {stringData: {$exactly: {config: '{"a": 1, "b": ["x"]}'}}}
  - patch:
      Secret/app:
        stringData:
          config: |
            # reordered
            b: [x]
            a: 1
    outcome: {ConfigWatch/app: ready}
    writes: 0
  - patch:
      Secret/app:
        stringData:
          config: |
            a: '1'
            b: [x]
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            a: '1'
            b: [x]
            ---
            second: document
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            a: !env TOKEN
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            a: !file TOKEN
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            a: yes
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            a: on
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            base: &base {limit: .inf, 404: gone}
            derived: {<<: *base}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
---
name: YAML that is malformed or empty is refused by line, with no value
given: [given/yaml.yaml]
steps:
  - patch:
      Secret/app:
        stringData:
          config: |
            a: 1
            b: "hunter2
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'line 2'
            - 'not valid YAML'
          $not: {$contains: hunter2}
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            hunter2: 1
            hunter2: 2
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'line 2, column 1: a key is there twice'
          $not: {$contains: hunter2}
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            password: *hunter2
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'line 1, column 11: an alias has no anchor'
          $not: {$contains: hunter2}
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            a: 1
            ---
            [hunter2
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'not valid YAML'
          $not: {$contains: hunter2}
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            ? [a]
            : b
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'a key is null, a list or a mapping'
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            # only a comment
            ---
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'it holds no value'
    unchanged: [Secret/app-active]
  - patch:
      Secret/app: {data: {config: YTog/w==}}
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'save it as UTF-8'
    unchanged: [Secret/app-active]
---
name: JSON is compared by what it means, and must be JSON
given: [given/json.yaml]
steps:
  - patch:
      Secret/app:
        stringData:
          config: |
            {
              "b": ["x"],
              "a": 1
            }
    outcome: {ConfigWatch/app: ready}
    writes: 0
  - patch:
      Secret/app: {data: {config: 77u/eyJhIjogMSwNCiJiIjogWyJ4Il19DQo=}}
    outcome: {ConfigWatch/app: ready}
    writes: 0
  - patch:
      Secret/app:
        stringData:
          config: |
            {"a": 1,
            "b": hunter2}
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'not valid JSON'
            - 'line 2'
          $not: {$contains: hunter2}
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            a: 1
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'not valid JSON'
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            null
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'it holds no value'
    unchanged: [Secret/app-active]
  - patch:
      Secret/app: {data: {config: IAo=}}
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'it holds no value'
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            {"a": 2}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
---
name: a byte order mark, CRLF or UTF-16 reads like a clean file, and is published as it is
given: [../examples/watch.yaml]
steps:
  - patch:
      Secret/web-config: {data: {config.yaml: 77u/YXBpVmVyc2lvbjogd2ViLmZsdXhjZC5jb250cm9scGxhbmUuaW8vdjENCmtpbmQ6IENvbmZpZw0Kc3BlYzoNCiAgYmFzZVVSTDogaHR0cHM6Ly9mbHV4LmV4YW1wbGUudGVzdA0K}}
    outcome: {ConfigWatch/web: ready}
    writes: 0
  - patch:
      Secret/web-config: {data: {config.yaml: //5hAHAAaQBWAGUAcgBzAGkAbwBuADoAIAB3AGUAYgAuAGYAbAB1AHgAYwBkAC4AYwBvAG4AdAByAG8AbABwAGwAYQBuAGUALgBpAG8ALwB2ADEADQAKAGsAaQBuAGQAOgAgAEMAbwBuAGYAaQBnAA0ACgBzAHAAZQBjADoADQAKACAAIABiAGEAcwBlAFUAUgBMADoAIABoAHQAdABwAHMAOgAvAC8AZgBsAHUAeAAuAGUAeABhAG0AcABsAGUALgB0AGUAcwB0AA0ACgA=}}
    outcome: {ConfigWatch/web: ready}
    writes: 0
  - patch:
      Secret/web-config: {data: {config.yaml: 77u/YXBpVmVyc2lvbjogd2ViLmZsdXhjZC5jb250cm9scGxhbmUuaW8vdjENCmtpbmQ6IENvbmZpZw0Kc3BlYzoNCiAgaW5zZWN1cmU6IHRydWUNCg==}}
    expect:
      Secret/web-active:
        data: {config.yaml: 77u/YXBpVmVyc2lvbjogd2ViLmZsdXhjZC5jb250cm9scGxhbmUuaW8vdjENCmtpbmQ6IENvbmZpZw0Kc3BlYzoNCiAgaW5zZWN1cmU6IHRydWUNCg==}
        stringData: {resolved.json: {$contains: '"insecure":true'}}
---
name: deep nesting and alias bombs are refused
given: [given/yaml.yaml]
steps:
  - patch:
      Secret/app:
        stringData:
          config: |
            [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[
            ]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'nested too deeply'
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            a0: &a0 [x, x, x, x, x, x, x, x, x]
            a1: &a1 [*a0, *a0, *a0, *a0, *a0, *a0, *a0, *a0, *a0]
            a2: &a2 [*a1, *a1, *a1, *a1, *a1, *a1, *a1, *a1, *a1]
            a3: &a3 [*a2, *a2, *a2, *a2, *a2, *a2, *a2, *a2, *a2]
            a4: &a4 [*a3, *a3, *a3, *a3, *a3, *a3, *a3, *a3, *a3]
            a5: &a5 [*a4, *a4, *a4, *a4, *a4, *a4, *a4, *a4, *a4]
            a6: &a6 [*a5, *a5, *a5, *a5, *a5, *a5, *a5, *a5, *a5]
            a7: &a7 [*a6, *a6, *a6, *a6, *a6, *a6, *a6, *a6, *a6]
            a8: &a8 [*a7, *a7, *a7, *a7, *a7, *a7, *a7, *a7, *a7]
            a9: &a9 [*a8, *a8, *a8, *a8, *a8, *a8, *a8, *a8, *a8]
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'aliases expand too far'
    unchanged: [Secret/app-active]
  - patch:
      Secret/app:
        stringData:
          config: |
            a: &a [*a]
    outcome:
      ConfigWatch/app:
        is: invalid
        reason: InvalidConfig
        message:
          $contains:
            - 'inside its own anchor'
    unchanged: [Secret/app-active]
