"""One call of a model through each client that is intercepted. Each returns the reply's text."""

import json
import os

import aiohttp
import anthropic
import httpx
import openai
import requests

from .support import ASK

CHAT = {"model": "gpt-4o", "messages": ASK}
RESPONSES = {"model": "gpt-4o", "input": ASK}
CLAUDE = {"model": "claude-sonnet-4-5", "messages": ASK, "max_tokens": 9}


def chat():
    with openai.OpenAI(max_retries=0) as client:
        return client.chat.completions.create(**CHAT).choices[0].message.content


def chat_stream():
    with openai.OpenAI(max_retries=0) as client:
        return "".join(
            each.choices[0].delta.content or "" for each in client.chat.completions.create(**CHAT, stream=True)
        )


def responses():
    with openai.OpenAI(max_retries=0) as client:
        return client.responses.create(**RESPONSES).output_text


def responses_stream():
    with openai.OpenAI(max_retries=0) as client, client.responses.stream(**RESPONSES) as stream:
        return stream.get_final_response().output_text


def claude():
    with anthropic.Anthropic(max_retries=0) as client:
        return client.messages.create(**CLAUDE).content[0].text


def claude_stream():
    with anthropic.Anthropic(max_retries=0) as client, client.messages.stream(**CLAUDE) as stream:
        return stream.get_final_text()


async def chat_async():
    async with openai.AsyncOpenAI(max_retries=0) as client:
        return (await client.chat.completions.create(**CHAT)).choices[0].message.content


async def chat_async_stream():
    async with openai.AsyncOpenAI(max_retries=0) as client:
        stream = await client.chat.completions.create(**CHAT, stream=True)
        return "".join([each.choices[0].delta.content or "" async for each in stream])


async def claude_async_stream():
    async with anthropic.AsyncAnthropic(max_retries=0) as client, client.messages.stream(**CLAUDE) as stream:
        return await stream.get_final_text()


def address():
    return f"{os.environ['OPENAI_BASE_URL']}/chat/completions"


def plain_httpx():
    return httpx.post(address(), json=CHAT).json()["choices"][0]["message"]["content"]


def plain_requests():
    return requests.post(address(), json=CHAT).json()["choices"][0]["message"]["content"]


def requests_stream():
    with requests.post(address(), json={**CHAT, "stream": True}, stream=True) as response:
        events = [json.loads(line[6:]) for line in response.iter_lines() if line.startswith(b"data: {")]
    return "".join(event["choices"][0]["delta"].get("content", "") for event in events)


async def plain_aiohttp():
    async with aiohttp.ClientSession(raise_for_status=True) as session, session.post(address(), json=CHAT) as response:
        return (await response.json())["choices"][0]["message"]["content"]


async def plain_aiohttp_stream():
    async with aiohttp.ClientSession() as session, session.post(address(), json={**CHAT, "stream": True}) as response:
        events = [json.loads(line[6:]) async for line in response.content if line.startswith(b"data: {")]
    return "".join(event["choices"][0]["delta"].get("content", "") for event in events)


ALL = [chat, chat_stream, responses, responses_stream, claude, claude_stream, chat_async, chat_async_stream]
ALL += [claude_async_stream, plain_httpx, plain_requests, requests_stream, plain_aiohttp, plain_aiohttp_stream]
