/**
 * A chat template with the habits of Qwen3.5's that matter to a prompt cache and to a parser: tools come before the
 * system prompt, calls are XML, and a turn loses its `<think>` block once the user has spoken again. So a prompt
 * parts from the cached one at the start of the last answer, which a recurrent state cannot be rewound to.
 */
export const TEMPLATE = String.raw`
{%- macro text_of(message) %}
  {%- if message.content is string %}
    {{- message.content }}
  {%- elif message.content %}
    {%- for part in message.content %}{{ part.text }}{% endfor %}
  {%- endif %}
{%- endmacro %}

{%- set system = text_of(messages[0]) | trim if messages[0].role == 'system' else '' %}
{%- if tools %}
  {{- '<|im_start|>system\nThese tools are at hand:\n\n<tools>\n' }}
  {%- for tool in tools %}{{ tool | tojson }}{{ '\n' }}{% endfor %}
  {{- '</tools>\n\nTo use one, end your answer like this:\n\n' }}
  {{- '<tool_call>\n<function=NAME>\n<parameter=KEY>\nVALUE\n</parameter>\n</function>\n</tool_call>' }}
  {{- ('\n\n' + system if system else '') + '<|im_end|>\n' }}
{%- elif system %}
  {{- '<|im_start|>system\n' + system + '<|im_end|>\n' }}
{%- endif %}

{%- set latest = namespace(question=-1) %}
{%- for message in messages %}
  {%- if message.role == 'user' %}{% set latest.question = loop.index0 %}{% endif %}
{%- endfor %}

{%- for message in messages %}
  {%- set text = text_of(message) | trim %}
  {%- if message.role == 'assistant' %}
    {{- '<|im_start|>assistant\n' }}
    {%- if loop.index0 > latest.question %}
      {{- '<think>\n' + (message.reasoning_content or '') | trim + '\n</think>\n\n' }}
    {%- endif %}
    {{- text }}
    {%- for call in message.tool_calls or [] %}
      {%- if not loop.first %}{{ '\n' }}{% elif text %}{{ '\n\n' }}{% endif %}
      {{- '<tool_call>\n<function=' + call.function.name + '>\n' }}
      {%- for key, value in call.function.arguments | items %}
        {{- '<parameter=' + key + '>\n' + (value if value is string else value | tojson) + '\n</parameter>\n' }}
      {%- endfor %}
      {{- '</function>\n</tool_call>' }}
    {%- endfor %}
    {{- '<|im_end|>\n' }}
  {%- elif message.role == 'tool' %}
    {%- if loop.first or messages[loop.index0 - 1].role != 'tool' %}{{ '<|im_start|>user' }}{% endif %}
    {{- '\n<tool_response>\n' + text + '\n</tool_response>' }}
    {%- if loop.last or messages[loop.index0 + 1].role != 'tool' %}{{ '<|im_end|>\n' }}{% endif %}
  {%- elif message.role != 'system' or not loop.first %}
    {{- '<|im_start|>' + message.role + '\n' + text + '<|im_end|>\n' }}
  {%- endif %}
{%- endfor %}

{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n<think>\n' }}
  {%- if enable_thinking is defined and not enable_thinking %}{{ '\n</think>\n\n' }}{% endif %}
{%- endif %}`.trimStart()
