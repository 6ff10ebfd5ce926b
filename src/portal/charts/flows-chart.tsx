import { ResponsiveContainer, Sankey, type SankeyLinkProps, type SankeyNodeProps } from 'recharts';
import { formatUsd, type Money } from '../../common/money.js';
import { toChartValue } from '../amounts.js';
import { getPrincipalColour } from '../ui/principal.js';
import { FillPatterns } from './chart-elements.js';

export interface FlowLink {
  supplier: string;
  emitter: string;
  excess: boolean;
  amount: Money;
}

const CHARACTER_WIDTH_PX = 7.5;
/** The labels on each side take at most this fraction of the viewport width. */
const MAX_LABEL_WIDTH_FRACTION = 0.2;

function truncateLabel(name: string): string {
  const maxLength = Math.floor((innerWidth * MAX_LABEL_WIDTH_FRACTION) / CHARACTER_WIDTH_PX);
  return name.length > maxLength ? `${name.slice(0, maxLength - 1)}…` : name;
}

const calculateLabelMargin = (names: string[]) =>
  10 + CHARACTER_WIDTH_PX * Math.max(0, ...names.map((name) => truncateLabel(name).length));

function SankeyNode({
  x,
  y,
  width,
  height,
  label: name,
  isSource,
}: SankeyNodeProps & { label: string; isSource: boolean }) {
  return (
    <g>
      <rect x={x} y={y} width={width} height={Math.max(height, 2)} rx={2} fill={getPrincipalColour(name)} />
      <text
        className="flow-label"
        x={isSource ? x - 8 : x + width + 8}
        y={y + height / 2}
        dy="0.35em"
        textAnchor={isSource ? 'end' : 'start'}
      >
        {truncateLabel(name)}
      </text>
    </g>
  );
}

function SankeyLink({ geometry, flowLink }: { geometry: SankeyLinkProps; flowLink: FlowLink }) {
  const { sourceX, sourceY, sourceControlX, targetX, targetY, targetControlX, linkWidth } = geometry;
  const { supplier, emitter, excess, amount } = flowLink;
  const halfWidth = Math.max(linkWidth, 1.5) / 2;
  const upperEdge = `M${sourceX},${sourceY - halfWidth}C${sourceControlX},${sourceY - halfWidth} ${targetControlX},${targetY - halfWidth} ${targetX},${targetY - halfWidth}`;
  const lowerEdge = `V${targetY + halfWidth}C${targetControlX},${targetY + halfWidth} ${sourceControlX},${sourceY + halfWidth} ${sourceX},${sourceY + halfWidth}Z`;
  return (
    <path d={upperEdge + lowerEdge} fill={excess ? 'url(#excess-fill)' : 'var(--own)'} fillOpacity={excess ? 0.6 : 0.4}>
      <title>{`${formatUsd(amount)} of ${excess ? 'excess' : 'expected context'} from ${supplier} in the calls of ${emitter}`}</title>
    </path>
  );
}

/** Suppliers are on the left and emitters on the right, so a principal that is both appears twice. */
export default function FlowsChart({ flowLinks }: { flowLinks: FlowLink[] }) {
  const suppliers = [...new Set(flowLinks.map(({ supplier }) => supplier))];
  const emitters = [...new Set(flowLinks.map(({ emitter }) => emitter))];
  const names = [...suppliers, ...emitters];
  const links = flowLinks.map(({ supplier, emitter, amount }) => ({
    source: suppliers.indexOf(supplier),
    target: suppliers.length + emitters.indexOf(emitter),
    value: toChartValue(amount),
  }));

  return (
    <ResponsiveContainer height={Math.max(240, 44 * Math.max(suppliers.length, emitters.length))}>
      <Sankey
        data={{ nodes: names.map((name) => ({ name })), links }}
        node={(node) => (
          <SankeyNode {...node} label={names[node.index] as string} isSource={node.index < suppliers.length} />
        )}
        link={(geometry) => <SankeyLink geometry={geometry} flowLink={flowLinks[geometry.index] as FlowLink} />}
        nodePadding={20}
        margin={{ top: 10, bottom: 10, left: calculateLabelMargin(suppliers), right: calculateLabelMargin(emitters) }}
        accessibilityLayer={false}
      >
        <FillPatterns />
      </Sankey>
    </ResponsiveContainer>
  );
}
