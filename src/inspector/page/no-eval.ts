import * as z from "zod"

// zod would otherwise try to compile its checks, which the page's security policy forbids.
z.config({ jitless: true })
