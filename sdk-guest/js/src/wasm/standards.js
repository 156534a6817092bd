// Promises, URLs and streams. The other polyfills expect to find them as globals.

import "core-js/modules/es.promise.js";
import "core-js/modules/es.promise.all-settled.js";
import "core-js/modules/es.promise.any.js";
import "core-js/modules/es.promise.finally.js";
import "core-js/modules/es.promise.try.js";
import "core-js/modules/es.promise.with-resolvers.js";
import "core-js/modules/es.array.from-async.js";
import "core-js/modules/web.structured-clone.js";
import "core-js/modules/web.url.js";
import "core-js/modules/web.url.can-parse.js";
import "core-js/modules/web.url.parse.js";
import "core-js/modules/web.url.to-json.js";
import "core-js/modules/web.url-search-params.js";
import "web-streams-polyfill/polyfill";
import {
  TextDecoder,
  TextDecoderStream,
  TextEncoder,
  TextEncoderStream,
} from "@exodus/bytes/encoding-lite.js";
import { Event, EventTarget, setErrorHandler, setWarningHandler } from "event-target-shim";
import { define } from "./define.js";
import { report } from "./log.js";

define({ Event, EventTarget, TextDecoder, TextDecoderStream, TextEncoder, TextEncoderStream });
setErrorHandler(report);
setWarningHandler(() => {});
