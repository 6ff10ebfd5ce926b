import { lookup } from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';

const NON_PUBLIC_SUBNETS = `
  0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 198.18.0.0/15
  224.0.0.0/3 ::/96 64:ff9b::/32 2002::/16 fc00::/7 fe80::/9 ff00::/8`;

const getFamily = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

const nonPublicAddresses = new BlockList();
for (const subnet of NON_PUBLIC_SUBNETS.trim().split(/\s+/)) {
  const [address, prefixLength] = subnet.split('/') as [string, string];
  nonPublicAddresses.addSubnet(address, Number(prefixLength), getFamily(address));
}

/** Node resolves no IP literal, so `lookupPublicAddress` never sees one. A host name passes this check. */
export function isNonPublicAddress(host: string): boolean {
  const address = host.replace(/^\[|\]$/g, '');
  return isIP(address) !== 0 && nonPublicAddresses.check(address, getFamily(address));
}

/** Checks the addresses that the connection will use, so a DNS record that changes later cannot bypass it. */
export const lookupPublicAddress: LookupFunction = (hostname, options, callback) =>
  lookup(hostname, options, (error, result, family) => {
    const addresses = typeof result === 'string' ? [result] : (result ?? []).map(({ address }) => address);
    if (!addresses.some(isNonPublicAddress)) return callback(error, result, family);
    callback(Object.assign(new Error(`${hostname} is not public`), { code: 'not a public address' }), []);
  });
