import { BlockList, isIP } from "node:net"

function listOf(family: "ipv4" | "ipv6", subnets: readonly string[]): BlockList {
  const list = new BlockList()
  for (const subnet of subnets) {
    const [address = "", prefix] = subnet.split("/")
    list.addSubnet(address, Number(prefix), family)
  }
  return list
}

/** IANA's special-purpose ranges, multicast, the reserved block, and the address of Azure's host agent. */
const SPECIAL_V4 = listOf("ipv4", [
  "0.0.0.0/8",
  "10.0.0.0/8",
  "100.64.0.0/10",
  "127.0.0.0/8",
  "168.63.129.16/32",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.0.0.0/24",
  "192.0.2.0/24",
  "192.88.99.0/24",
  "192.168.0.0/16",
  "198.18.0.0/15",
  "198.51.100.0/24",
  "203.0.113.0/24",
  "224.0.0.0/3",
])
/** Loopback, link-local, unique local, multicast, NAT64 and IPv4-mapped addresses all lie outside this. */
const GLOBAL_V6 = listOf("ipv6", ["2000::/3"])
/** Protocol assignments such as Teredo, 6to4, and the two ranges for documentation. */
const SPECIAL_V6 = listOf("ipv6", ["2001::/23", "2002::/16", "2001:db8::/32", "3fff::/20"])

export function isPublicAddress(address: string): boolean {
  const family = isIP(address)
  if (family === 4) return !SPECIAL_V4.check(address, "ipv4")
  return family === 6 && GLOBAL_V6.check(address, "ipv6") && !SPECIAL_V6.check(address, "ipv6")
}
