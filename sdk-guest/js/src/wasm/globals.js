// The globals that agents and pure packages assume, and that the engine lacks. The order of the first two
// imports matters: each builds on what is before it.

import "./basics.js";
import "./standards.js";
import { Headers } from "fetch-headers";
import { Blob, File, FormData } from "formdata-node";
import { AbortController, AbortSignal } from "../web/abort.js";
import { CompressionStream, DecompressionStream } from "../web/compression.js";
import { fetch } from "../web/fetch.js";
import { refuseLocales } from "../web/locale.js";
import { Request, Response } from "../web/messages.js";
import { define } from "./define.js";

define({
  AbortController,
  AbortSignal,
  Blob,
  CompressionStream,
  DecompressionStream,
  File,
  FormData,
  fetch,
  Headers,
  Request,
  Response,
});
refuseLocales();
