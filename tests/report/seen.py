"""What a reader sees of a page, as scripts for a browser."""

OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"

# One link to each target is followed with every entry closed. It gives how many there were, and those that hid it.
FOLLOW_LINKS = """(async () => {
  const links = new Map([...document.querySelectorAll('a[href]')].map(a => [a.getAttribute('href'), a])), lost = [];
  for (const [href, link] of links) {
    document.querySelectorAll('details').forEach(each => each.open = false);
    link.dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true}));
    const target = document.getElementById(href.slice(1));
    const isShown = () => {
      const box = target.getBoundingClientRect();
      const onTop = document.elementFromPoint(box.left + box.width / 2, box.top + 4);
      return !target.closest('details:not([open])') && target.contains(onTop);
    };
    let tries = 100;
    do await new Promise(done => setTimeout(done, 30)); while (!isShown() && --tries);
    if (!tries) lost.push(href);
  }
  return [links.size, lost];
})()"""

LEAST_CONTRAST = """(() => {
  const parts = colour => colour.match(/[\\d.]+/g).map(Number);
  const behind = element => {
    const [r, g, b, alpha = 1] = parts(getComputedStyle(element).backgroundColor);
    return alpha == 1 ? [r, g, b] : behind(element.parentElement).map((v, i) => v + ([r, g, b][i] - v) * alpha);
  };
  const light = rgb => rgb.slice(0, 3).map(v => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const hasText = element => [...element.childNodes].some(node => node.nodeType == 3 && node.data.trim());
  return Math.min(...[...document.body.querySelectorAll(':not(title)')].filter(hasText).map(element => {
    const style = getComputedStyle(element), back = light(behind(element));
    const ink = light(parts(element.tagName == 'text' ? style.fill : style.color));
    return Math.max(ink, back) / Math.min(ink, back);
  }));
})()"""

LAYOUT = """(() => {
  const all = selector => [...document.querySelectorAll(selector)];
  all('dd').forEach(figure => figure.textContent = '1,200,000,000');
  return {
    sideways: document.documentElement.scrollWidth > innerWidth,
    covered: all('.figures div, .card').filter(box => box.scrollWidth > box.clientWidth).length,
    brokenRules: all('.rules b').filter(name => name.offsetHeight > 30).length,
    lowCharts: all('.plot').filter(chart => chart.getBoundingClientRect().height < 120).length,
    hiddenValues: all('.samples td:first-child').filter(cell => cell.getBoundingClientRect().left > 200).length,
    cutCommands: all('.step code').filter(code => code.scrollWidth > code.clientWidth).length,
  };
})()"""
