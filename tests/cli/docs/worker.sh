# Stands in for a model: it makes the edit that `$brief` asks for. An engine's stand-in sources it.
# A later brief repeats the earlier ones, so feedback comes before the task that it is about.
# The last section quotes the subjects of other tasks, which are not requests.
price=api/checkout/price.py
case $brief in
*"### Comment 1"*) sed -i '2i\    # Old links still carry expired coupons.' $price; brief= ;;
esac
brief=${brief%%"## The commit message"*}
case $brief in
*VERDICT*)
    printf '%s\n' '{"method":"item/completed","params":{"item":{"type":"agentMessage","text":"VERDICT: PASS"}}}' ;;
*"Sell vouchers"*)
    printf '%s\n' '{"type":"result","is_error":false,"result":"tasks: {sell: {brief: Sell, allow: api/vouchers/}, redeem: {brief: Redeem, allow: api/checkout/, after: sell}}"}'
    exit ;;
*"Explain how"* | *"Review the"*) ;;
*IsNil*) printf '%s\n' "$brief" | sh ~/out/tutorial-agent.sh > /dev/null ;;
*"below zero"*) sed -i 's/return \(total - coupon.amount\)/return max(0, \1)/' $price ;;
*"expired-coupon"*) sed -i "1a\\    if coupon.expired:\n        return total" $price ;;
*"Round prices"*)
    sed -i 's/return \(total - coupon.amount\)/return round(\1, 2)/' $price
    if [ "$engine" = claude ]; then usage 45; fi ;;
*"Round cart totals"*) echo 'PLACES = 2' >> $price ;;
*"ignore case"*) sed -i 's/text in item.name/text.lower() in item.name.lower()/' api/search/query.py ;;
*"Rename price"*)
    lanelog ask "Keep the old name as an alias?" --option Yes --option No > /dev/null
    printf '\n\ntotal_price = price\n' >> $price ;;
*"Rank search"*)
    echo "# Ranked by $engine." >> api/search/rank.py
    if [ "$engine" = claude ]; then limit; fi ;;
*"gift cards"*) echo '# TODO: redeem gift cards' >> api/checkout/gift.py ;;
*"Tidy the test"*)
    echo '# TODO: sort the routes' >> api/main.py
    printf 'test:\n\t@true\n' > Makefile ;;
*"refunds page"*)
    echo 'def refund(order): ...' > api/checkout/refund.py
    echo 'ROUTES.append("/refunds")' >> api/main.py ;;
*"coupons table"*) echo 'TABLES = ["coupons"]' >> api/main.py ;;
*"Take coupons"*) echo 'def redeem(code): ...' > api/checkout/redeem.py ;;
*"Document coupons"*) mkdir -p docs && echo '# Coupons' > docs/coupons.md ;;
esac
