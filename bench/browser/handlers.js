export const handlers = {
  total: ({ id, price, qty, tags }) => ({ id, total: price * qty, tags: tags.length }),
  echo: (value) => value,
};
